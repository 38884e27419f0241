package jinja_test

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/chat/jinja"
)

// fixture comes from scripts/fixtures/chat_templates.py.
type fixture struct {
	Variables json.RawMessage
	Cases     []struct {
		Source string
		Want   *string // nil if Python fails
	}
}

func readFixture(t testing.TB) (f fixture) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &f))
	require.NotEmpty(t, f.Cases)
	return f
}

func variables(t testing.TB, object string) *jinja.Dict {
	v, err := jinja.FromJSON([]byte(object), jinja.Quote)
	require.NoError(t, err)
	return v.(*jinja.Dict)
}

// render fails the test if the error is a bug of ours.
func render(ctx context.Context, t testing.TB, source string, variables *jinja.Dict) (text jinja.Text, err error) {
	template, err := jinja.Parse(source)
	if err == nil {
		text, err = template.Render(ctx, variables)
	}
	assert.False(t, errors.As(err, new(runtime.Error)), "%.200s: %v", source, err)
	return text, err
}

func TestTemplatesRenderAsInTransformers(t *testing.T) {
	f := readFixture(t)
	given := variables(t, string(f.Variables))
	for _, c := range f.Cases {
		got, err := render(t.Context(), t, c.Source, given)
		if c.Want == nil {
			assert.Error(t, err, c.Source)
		} else if assert.NoError(t, err, c.Source) {
			assert.Equal(t, *c.Want, got.String(), c.Source)
		}
	}
}

func TestATemplateAndItsVariablesCanBeShared(t *testing.T) {
	template, err := jinja.Parse(`{% set n = namespace(d) %}{% for x in d.a|sort %}{% set n.a = n.a + [x] %}{% endfor %}{{ n.a }}`)
	require.NoError(t, err)
	given := variables(t, `{"d": {"a": [2, 1]}}`)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			got, err := template.Render(t.Context(), given)
			assert.NoError(t, err)
			assert.Equal(t, "[2, 1, 1, 2]", got.String())
		})
	}
	callers.Wait()
}

// bracketed puts « and » around what is quoted.
func bracketed(text jinja.Text) string {
	s, shown, done := text.String(), "", 0
	for start, end := range text.Quoted() {
		shown += s[done:start] + "«" + s[start:end] + "»"
		done = end
	}
	return shown + s[done:]
}

func TestQuotedTextStaysQuoted(t *testing.T) {
	given := variables(t, `{"s": " <é>\n", "d": {"k": ["v", 1]}, "f": "<%s{}>"}`)
	for expression, want := range map[string]string{
		`'<' + s|trim ~ '>'`:                       "<«<é>»>",
		`s|length, '<é>' in s, s.find('>')`:        "(5, True, 3)",
		`s|tojson`:                                 `"« <é>\n»"`,
		`('a' + s)|tojson(ensure_ascii=true)`:      `"a« <\u00e9>\n»"`,
		`d|tojson`:                                 `{"«k»": ["«v»", 1]}`,
		`d|tojson|tojson`:                          `"{\"«k»\": [\"«v»\", 1]}"`,
		`[s, d]`:                                   `['« <é>\n»', {'«k»': ['«v»', 1]}]`,
		`s.split('é')|join('|')`:                   "« <»|«>\n»",
		`s.split()[0] ~ s.rpartition('é')[1]`:      "«<é>é»",
		`('ab' + s)[1:4] ~ s[2]`:                   "b« <é»",
		`('ab' + s)[::-2]`:                         "«\né »a",
		`('a' + s)|list|reverse|join`:              "«\n>é< »a",
		`s.replace('é', '<s>')`:                    "« <»<s>«>\n»",
		`'<x>'.replace('x', s.strip())`:            "<«<é>»>",
		`('ß' + s + 'ǆ')|upper`:                    "SS« <É>\n»Ǆ",
		`(s + 'a')|title|lower`:                    "« <é>\n»a",
		`(s + 'a')|indent(1)`:                      "« <é>»\n a",
		`(s[1] + '.') * 2`:                         "«<».«<».",
		`'%3s.' % s[1] ~ '{:.2}'.format(s)`:        "  «<».« <»",
		`f % 'a' ~ f.format('b')`:                  "«<»a«{}><%s»b«>»",
		`(s[1] + '<')|e`:                           "«&lt;»&lt;",
		`d|dictsort|map('first')|join ~ d|last`:    "«kk»",
		`dict(**d)|first ~ namespace(d).k[0]`:      "«kv»",
		`strftime_now(s[1] + '%%') ~ s|center(7)`:  "«<»% « <é>\n» ",
		`s|truncate(4, true, '.', 0) ~ s.zfill(6)`: "« <é».0« <é>\n»",
	} {
		// The text also goes through a macro and a block.
		source := `{% macro m() %}{% set b %}{{ ` + expression + ` }}{% endset %}{{ b }}{% endmacro %}{{ m() }}`
		got, err := render(t.Context(), t, source, given)
		assert.NoError(t, err, expression)
		assert.Equal(t, want, bracketed(got), expression)
	}
}

func TestStrftimeNowLeavesOtherTextAlone(t *testing.T) {
	const layout = "02 Jan 2006"
	before := time.Now().Format(layout)
	got, err := render(t.Context(), t, `{{ strftime_now("Monday 1: %d %b %Y") }}`, &jinja.Dict{})
	require.NoError(t, err)
	assert.Contains(t, []string{"Monday 1: " + before, "Monday 1: " + time.Now().Format(layout)}, got.String())
}

func TestRaiseExceptionIsARefusal(t *testing.T) {
	_, err := render(t.Context(), t, `{% macro f() %}{{ raise_exception('no ' ~ 1) }}{% endmacro %}{{ f() }}`, &jinja.Dict{})
	assert.ErrorIs(t, err, jinja.Refusal("no 1"))
}

func assertErrors(t *testing.T, wanted map[string]string) {
	// The clock stands still here, so that a slow machine does not reach the limit on time first.
	synctest.Test(t, func(t *testing.T) {
		for source, want := range wanted {
			_, err := render(t.Context(), t, source, &jinja.Dict{})
			assert.ErrorContains(t, err, want, "%.100s", source)
		}
	})
}

func TestATemplateIsHeldToItsBudget(t *testing.T) {
	grow := func(times, next string) string {
		return `{% set n = namespace(s='ab') %}{% for i in range(` + times + `) %}{% set n.s = ` + next + ` %}{% endfor %}`
	}
	const large, long = "a value of more than", `{% set s = 'a' * 99999 %}`
	assertErrors(t, map[string]string{
		`{% for a in range(99999) %}{% set x = 'x' * 999999 %}{% endfor %}`: "computes too much",
		`{% for a in range(99999) %}{{ 'x' * 999 }}{% endfor %}`:            large,

		`{{ range(1000000000) }}`:                   "range of more than 100000",
		`{{ 'a' * 99999 * 99999 }}`:                 large,
		`{{ 'ab' * 9223372036854775807 }}`:          large,
		`{{ [1] * 9999999999 }}`:                    large,
		long + `{{ s.replace('a', s) }}`:            large,
		long + `{{ range(99999)|join(s) }}`:         large,
		`{{ 'a\nb'|indent(width=99999999999) }}`:    large,
		`{{ [1]|tojson(indent=99999999999) }}`:      large,
		`{{ 'a'.center(99999999999) }}`:             large,
		`{{ '%999999s' * 9 % ((1,) * 9) }}`:         large,
		grow("99", "n.s ~ n.s"):                     large,
		grow("99", "n.s|tojson"):                    large,
		grow("99", "[n.s, n.s]") + `{{ n.s }}`:      large,
		grow("999", "[n.s]") + `{{ n.s|tojson }}`:   "nest more than",
		grow("999", "[n.s]") + `{{ n.s == n.s }}`:   "nest more than",
		grow("999", "n.s|select") + `{{ n.s|max }}`: "nest more than",

		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`: "nest more than",
		`{% macro f(a=f()) %}{% endmacro %}{{ f() }}`:     "nest more than",
		strings.Repeat("{% if a %}", 999):                 "nest more than",
		"{{" + strings.Repeat("(", 999) + "}}":            "nest more than",
		"{{" + strings.Repeat("-", 9999):                  "more than 2000 words",
		strings.Repeat("a", 1<<20):                        "at most 262144",
	})
}

func TestAnErrorNamesItsCause(t *testing.T) {
	assertErrors(t, map[string]string{
		`{{ [].append(1) }}`:               "append, which would change a list, is undefined",
		"{% if 1 %}\n{{ a.b }}{% endif %}": "line 2: a is undefined",
		"\n{{ a":                           "line 2: a tag is not closed",
		`{{ a b }}`:                        "b is out of place",
		`{% if a %}`:                       "endif is missing",
		`{% raw %}`:                        "not closed",
		"\xff":                             "not valid UTF-8",
	})
}

func TestWhatOnlyPythonCanRenderIsRefused(t *testing.T) {
	for _, source := range []string{
		`{{ 2 ** 63 }}`, `{{ 9223372036854775807 + 1 }}`, `{{ 9007199254740993 == 9007199254740992.0 }}`, `{{ 2 ** 0.5 }}`,
		`{{ 'inf'|float }}`, `{{ [0.1, 0.2]|sum }}`, `{{ '%x' % 1 }}`, `{{ '{:,}'.format(1) }}`, `{{ '{0.a}'.format({'a': 1}) }}`,
		`{{ []|select }}`, `{{ {}.items }}`, `{{ 'a' is sameas 'a' }}`, `{{ 'a'.swapcase() }}`, `{{ 'a'|urlize }}`, `{{ '\N{DASH}' }}`,
		`{{ strftime_now('%G') }}`, `{% block a %}{% endblock %}`, `{% for a in [] recursive %}{% endfor %}`,
		`{% macro f() %}{{ varargs }}{% endmacro %}{{ f() }}`,
	} {
		_, err := render(t.Context(), t, source, &jinja.Dict{})
		assert.ErrorContains(t, err, "is not supported", source)
	}
}

func TestRenderingEndsWithItsContext(t *testing.T) {
	for _, source := range []string{
		`{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}`,
		`{% macro f(n) %}{% if n %}{% set a = f(n - 1), f(n - 1) %}{% endif %}{% endmacro %}{{ f(99) }}`,
		`{% set n = namespace(s=1) %}{% for i in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s == n.s }}`,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err := render(ctx, t, source, &jinja.Dict{})
		cancel()
		assert.ErrorIs(t, err, context.DeadlineExceeded, source)
	}
}

func FuzzRender(f *testing.F) {
	seeds := readFixture(f)
	given := variables(f, string(seeds.Variables))
	for _, c := range seeds.Cases {
		f.Add(c.Source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		text, _ := render(ctx, t, source, given)
		s := text.String()
		assert.Less(t, len(s), 3<<20)
		assert.True(t, utf8.ValidString(s))
		for start, end := range text.Quoted() {
			assert.True(t, utf8.ValidString(s[start:end]))
		}
	})
}
