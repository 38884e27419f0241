package chat_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
)

// fixture comes from scripts/fixtures/chat_templates.py.
type fixture struct {
	Messages []any
	Cases    []struct{ Source, Want string }
}

func readFixture(t testing.TB) (f fixture) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &f))
	require.NotEmpty(t, f.Cases)
	return f
}

func render(ctx context.Context, source string, messages []any) (string, error) {
	template, err := chat.Parse(source)
	if err != nil {
		return "", err
	}
	return template.Render(ctx, map[string]any{"messages": messages, "tools": nil})
}

func TestTemplatesRenderAsInTransformers(t *testing.T) {
	f := readFixture(t)
	for _, c := range f.Cases {
		got, err := render(t.Context(), c.Source, f.Messages)
		assert.NoError(t, err, c.Source)
		assert.Equal(t, c.Want, got, c.Source)
	}
}

func TestStrftimeNowLeavesOtherTextAlone(t *testing.T) {
	const layout = "02 Jan 2006"
	before := time.Now().Format(layout)
	got, err := render(t.Context(), `{{ strftime_now("Monday 1: %d %b %Y") }}`, nil)
	require.NoError(t, err)
	assert.Contains(t, []string{"Monday 1: " + before, "Monday 1: " + time.Now().Format(layout)}, got)
}

func TestRaiseExceptionIsARefusal(t *testing.T) {
	_, err := render(t.Context(), `{% macro f() %}{{ raise_exception('no ' ~ 1) }}{% endmacro %}{{ f() }}`, nil)
	assert.Equal(t, chat.Refusal("no 1"), err)
}

func TestWhatCannotBeRenderedIsAnError(t *testing.T) {
	const grow = `{% set n = namespace(s='ab') %}{% for i in range(99) %}{% set n.s = `
	for source, want := range map[string]string{
		`{% set r = range(99999) %}{% for a in r %}{% set x = r %}{% endfor %}`: "computes too much",
		`{% for a in range(99999) %}{{ 'x' * 999 }}{% endfor %}`:                "writes or computes too much",
		`{{ range(1000000000) }}`:                                   "range of more than 100000",
		`{{ range(1, 2, 0) }}`:                                      "range of more than 100000",
		`{{ 'a' * 99999 * 99999 }}`:                                 "a value of more than",
		grow + `n.s ~ n.s %}{% endfor %}`:                           "a value of more than",
		grow + `[n.s, n.s] %}{% endfor %}`:                          "a value of more than",
		grow + `n.s|tojson %}{% endfor %}`:                          "a value of more than",
		`{% set s = 'a' * 99999 %}{{ s.replace('a', s) }}`:          "a value of more than",
		`{{ range(99999)|join('a' * 99999) }}`:                      "a value of more than",
		`{{ 'a\nb'|indent(width=99999999999) }}`:                    "a value of more than",
		`{% set n = namespace() %}{% set n.self = n %}{{ n ~ '' }}`: "a value of more than",
		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`:           "nest more than",
		`{% macro f(a=f()) %}{% endmacro %}{{ f() }}`:               "nest more than",
		`{% macro f(a) %}{{ a|f }}{% endmacro %}{{ 1|f }}`:          "nest more than",
		`{{ 'a\nb'|indent(-1) }}`:                                   "wrong argument",
		`{{ messages.append(messages) }}`:                           "append, which is not supported",
		`{{ messages|map('upper') }}`:                               "not supported",
		`{{ '%s' % 1 }}`:                                            "not supported",
		`{{ strftime_now('%G') }}`:                                  "%G, which is not supported",
		`{% include 'a' %}`:                                         "include is not supported",
		`{% set __leave = 1 %}`:                                     "reserved",
		"\n{{ a":                                                    "line 2: a tag is not closed",
		`{{ a b }}`:                                                 "b is out of place",
		`{% if a %}`:                                                "unclosed if",
		`{% raw %}`:                                                 "not closed",
		strings.Repeat("{% if a %}", 99):                            "blocks nest",
		"{{" + strings.Repeat("(", 9999):                            "more than 2000 words",
		strings.Repeat("a", 1<<20):                                  "at most 262144",
		"{{" + strings.Repeat("a|join(", 40) + strings.Repeat(")", 40) + "}}": "too long",
	} {
		_, err := render(t.Context(), source, nil)
		assert.ErrorContains(t, err, want, "%.100s", source)
	}
}

func TestRenderingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := render(ctx, `{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}`, nil)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func FuzzRender(f *testing.F) {
	seeds := readFixture(f)
	for _, c := range seeds.Cases {
		f.Add(c.Source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		text, _ := render(t.Context(), source, seeds.Messages)
		assert.Less(t, len(text), 9<<20)
	})
}
