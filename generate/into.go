package generate

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/typeschema"
)

// ErrCutShort is, from [Into], an answer that reached MaxTokens or the end of the context before it was whole.
var ErrCutShort = errors.New("the answer was cut short")

// Into returns the answer to a request as a T, which is any type that encoding/json reads.
//
// The model is held to T's schema. A field is required unless it is tagged omitempty or omitzero, and only a pointer may
// be null. Tags such as `jsonschema:"the amount due"` say what fields mean, and are put before the user's last message.
func Into[T any](ctx context.Context, g *Generator, r Request) (T, error) {
	var value T
	if err := g.into(ctx, r, &value); err != nil {
		return *new(T), errors.WithMessagef(err, "generate: into %v", reflect.TypeFor[T]())
	}
	return value, nil
}

func (g *Generator) into(ctx context.Context, r Request, target any) error {
	switch {
	case r.bindsText():
		return faultf(ErrInvalidRequest, "the schema is that of the type; leave out Schema and Choices, or use Generate")
	case len(r.shownTools()) > 0:
		return faultf(ErrInvalidRequest, `a call cannot be returned; set ToolChoice to "none", or use Generate`)
	}
	schema, meanings, err := typeschema.Of(reflect.TypeOf(target).Elem())
	if err != nil {
		return faultf(ErrInvalidRequest, "%v; use another type, or tag the field `json:\"-\"`", err)
	}
	r.Schema, r.Messages = schema, explain(r.Messages, meanings)
	var continued prompt
	if r.Continue {
		if continued, err = g.prompt(ctx, r, 1); err != nil {
			return err
		}
	}
	result, err := g.answer(ctx, r, nil)
	switch {
	case err != nil:
		return err
	case result.Reason != ReasonEnd:
		return faultf(ErrCutShort, "the answer was cut short after %d tokens; raise MaxTokens, or shorten the prompt", len(result.Tokens))
	}
	return errors.Wrap(json.Unmarshal([]byte(continued.turn.Start+result.Text), target), "the type refuses the answer")
}

// explain puts the meanings of fields before the user's last message, where requests that differ in their texts share them
// as a prefix. The schema itself is not shown: the model sees each name as it writes, and a small one does worse with more.
func explain(messages []Message, meanings []string) []Message {
	messages = slices.Clone(messages)
	for i, m := range slices.Backward(messages) {
		if m.Role == "user" && len(meanings) > 0 {
			messages[i].Content = "Answer in JSON, in which these fields mean:\n" + strings.Join(meanings, "\n") + "\n\n" + m.Content
			break
		}
	}
	return messages
}
