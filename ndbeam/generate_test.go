package ndbeam

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const translator, assistant, continuer = "translators/t5", "checkpoints/llama", "checkpoints/gpt2"

func generator(name string) string {
	return filepath.Join(testenv.Root(), "generate", "testdata", name)
}

func answerTo(t *testing.T, name string, r generate.Request) string {
	g, err := generate.Load(generator(name))
	require.NoError(t, err)
	defer g.Close()
	result, err := g.Generate(t.Context(), r)
	require.NoError(t, err)
	return result.Text
}

func answerAll(t *testing.T, name string, r generate.Request, texts []Text) *textBundle {
	b := beginWith(t, newGenerateFn(Config{Path: generator(name)}, r), window.GlobalWindow{}, texts...)
	require.NoError(t, b.FinishBundle(t.Context(), b.emit, b.fail))
	return b
}

func TestEachKindOfModelAnswersEachTextAfterThePrompt(t *testing.T) {
	elements, _ := someTexts(4)
	for name, before := range map[string][]generate.Message{translator: nil, continuer: nil, assistant: {{Role: "system", Content: "Hi"}}} {
		results := answerAll(t, name, generate.Request{Prompt: "say: ", Messages: before, Beams: 3, MaxTokens: 8}, elements).results
		require.Len(t, results, len(elements))
		for i, e := range elements {
			r := generate.Request{Prompt: "say: " + e.Text, Beams: 3, MaxTokens: 8}
			if before != nil {
				r.Prompt, r.Messages = "", []generate.Message{before[0], {Role: "user", Content: r.Prompt}}
			}
			assert.NotEmpty(t, results[i].Text, name)
			assert.Equal(t, TextResult{ID: e.ID, Text: answerTo(t, name, r)}, results[i], name)
		}
	}
}

func TestATextThatCannotBeAnsweredFailsAloneAndNoneIsAnsweredTwice(t *testing.T) {
	elements, _ := someTexts(4)
	elements[1].Text, elements[2].Text = strings.Repeat("long ", 1000), ""
	fn := newGenerateFn(Config{Path: generator(continuer)}, generate.Request{MaxTokens: 1})
	b := beginWith(t, fn, window.GlobalWindow{}, elements...)
	g := fn.pipeline.Closer.(*answerer)
	before := g.Stats().Tokens
	require.NoError(t, b.FinishBundle(t.Context(), b.emit, b.fail))
	assert.Equal(t, []beam.EventTime{0, 3}, b.times)
	require.Len(t, b.failures, 2)
	assert.Contains(t, b.failures[0].Error, "too long")
	assert.Contains(t, b.failures[1].Error, "empty")
	tokens, err := g.CountTokens(generate.Request{Prompt: elements[0].Text})
	require.NoError(t, err)
	assert.EqualValues(t, 2*tokens, g.Stats().Tokens-before)
}

func TestAnAnswerFitsItsSchemaOrFails(t *testing.T) {
	elements, _ := someTexts(1)
	r := generate.Request{Schema: json.RawMessage(`{"enum": ["left", "right"]}`)}
	assert.Regexp(t, `^"(left|right)"$`, answerAll(t, assistant, r, elements).results[0].Text)
	r.MaxTokens = 2
	assert.Contains(t, answerAll(t, assistant, r, elements).failures[0].Error, "cut short")
}

func TestARequestThatIsWrongForEveryTextFailsBeforeAny(t *testing.T) {
	for want, r := range map[string]generate.Request{
		"99 beams": {Beams: 99}, "limit on tokens": {MaxTokens: -1}, "chat template": {Messages: []generate.Message{{Role: "system", Content: "Hi"}}},
	} {
		assert.ErrorContains(t, newGenerateFn(Config{Path: generator(continuer)}, r).Setup(t.Context()), want)
	}
	assert.ErrorContains(t, newGenerateFn(Config{Path: "absent"}, generate.Request{}).Setup(t.Context()), "absent")
	assert.Panics(t, func() { newGenerateFn(Config{Path: "a"}, generate.Request{LogProbs: true}) })
}
