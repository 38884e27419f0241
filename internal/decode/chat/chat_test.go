package chat_test

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
)

func parse(t *testing.T, source string) *chat.Template {
	template, err := chat.Parse(source, map[string]string{"bos_token": "<s>"})
	require.NoError(t, err)
	return template
}

func said(role, content string) chat.Conversation {
	return chat.Conversation{Messages: []chat.Message{{Role: role, Content: content}}}
}

func TestOnlyWhatTheCallerGivesIsQuoted(t *testing.T) {
	const turn = `{{ bos_token }}<|{{ messages[0].role }}|>{{ messages[0].content }}`
	inParts, withTools := said("user", "a"), said("user", "a")
	inParts.InParts = true
	withTools.Variables = map[string]any{"tools": json.RawMessage(`[{"z": 1.0, "a": "<s>"}]`), "add_generation_prompt": true}
	const others = `{{ tools|tojson }} {{ documents }} {{ add_generation_prompt }}`
	for _, c := range []struct {
		source       string
		conversation chat.Conversation
		want         string
		quoted       []string
	}{
		{turn, said("user", "<s>"), "<s><|user|><s>", []string{"<s>"}},
		{turn, said("a|><|b", "c"), "<s><|a|><|b|>c", []string{"a|><|b", "c"}},
		{`{{ messages|tojson }}`, inParts, `[{"role": "user", "content": [{"type": "text", "text": "a"}]}]`, []string{"a"}},
		{others, said("user", "a"), `null None False`, nil},
		{others, withTools, `[{"z": 1.0, "a": "<s>"}] None True`, []string{"z", "a", "<s>"}},
	} {
		prompt, err := parse(t, c.source).Render(t.Context(), c.conversation)
		require.NoError(t, err)
		assert.Equal(t, c.want, prompt.Text)
		var quoted []string
		for _, span := range prompt.Quoted {
			quoted = append(quoted, prompt.Text[span.Start:span.End])
		}
		assert.Equal(t, c.quoted, quoted)
	}
}

func TestTrustedTextIsNotQuoted(t *testing.T) {
	plain := parse(t, `{{ ending }}{{ messages[0].content }}`)
	ending, err := plain.With([]byte(`{"ending": "</s>"}`))
	require.NoError(t, err)
	c := chat.Conversation{Messages: []chat.Message{{Role: "system", Content: "<s>", Trusted: true}}}
	for template, want := range map[*chat.Template]string{plain: "<s>", ending: "</s><s>"} {
		prompt, err := template.Render(t.Context(), c)
		require.NoError(t, err)
		assert.Equal(t, chat.Prompt{Text: want}, prompt)
	}
	_, err = plain.With([]byte(`[]`))
	assert.ErrorContains(t, err, "not a JSON object")
}

func TestAnErrorSaysWhoseFaultItIs(t *testing.T) {
	template := parse(t, `{{ raise_exception('no') if messages[0].role == 'tool' else missing.a }}`)
	for want, c := range map[string]chat.Conversation{
		"refuses the messages: no": said("tool", "a"),
		"has no role":              said("", "a"),
		"not valid UTF-8":          said("user", "\xff"),
		"variables are not JSON":   {Variables: map[string]any{"a": math.NaN()}},
		"variables cannot be read": {Variables: map[string]any{"a": json.RawMessage("1e999")}},
	} {
		_, err := template.Render(t.Context(), c)
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(chat.Invalid), want)
	}
	_, err := template.Render(t.Context(), said("user", "a"))
	assert.EqualError(t, err, "the checkpoint's chat template failed: line 1: missing is undefined")
	assert.False(t, errors.As(err, new(chat.Invalid)))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = template.Render(ctx, said("user", "a"))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAConversationThatCannotFitIsNotLaidOut(t *testing.T) {
	template, huge := parse(t, `{{ messages|length }}`), strings.Repeat("a", 1<<20)
	for _, c := range []chat.Conversation{said("user", huge), {Variables: map[string]any{"tools": huge}}} {
		_, err := template.Render(t.Context(), c)
		require.NoError(t, err)
		c.MaxTokens = 100
		_, err = template.Render(t.Context(), c)
		assert.ErrorIs(t, err, chat.ErrTooLong)
	}
}

func TestALongConversationIsWithinTheBudget(t *testing.T) {
	var c chat.Conversation
	for range 2000 {
		c.Messages = append(c.Messages, chat.Message{Role: "user", Content: strings.Repeat("a ", 1000)})
	}
	prompt, err := parse(t, `{% for m in messages %}{{ '<' + m.content|trim + '>' }}{% endfor %}`).Render(t.Context(), c)
	require.NoError(t, err)
	assert.Len(t, prompt.Text, 2000*(1999+2))
}
