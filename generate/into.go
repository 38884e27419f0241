package generate

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/typeschema"
)

// ErrCutShort is, from [Into], an answer that reached MaxTokens or the end of the context before it was whole.
var ErrCutShort = errors.New("the answer was cut short")

// Into returns the answer to a request as a T, which is any type that encoding/json reads.
//
// The model is held to T's schema. A field is required unless it is tagged omitempty or omitzero, only a pointer may
// be null, and a tag such as `jsonschema:"the amount due"` describes a field. With Messages, the schema is also
// put before the user's last message, unless it would take over a quarter of the room that is left in the context.
func Into[T any](ctx context.Context, g *Generator, r Request) (T, error) {
	var value T
	if err := g.into(ctx, r, &value); err != nil {
		return *new(T), errors.WithMessagef(err, "generate: into %v", reflect.TypeFor[T]())
	}
	return value, nil
}

func (g *Generator) into(ctx context.Context, r Request, target any) (err error) {
	switch {
	case r.bindsText():
		return faultf(ErrInvalidRequest, "the schema is that of the type; leave out Schema and Choices, or use Generate")
	case len(r.shownTools()) > 0:
		return faultf(ErrInvalidRequest, `a call cannot be returned; set ToolChoice to "none", or use Generate`)
	}
	if r.Schema, err = typeschema.Of(reflect.TypeOf(target).Elem()); err != nil {
		return faultf(ErrInvalidRequest, "%v; use another type, or tag the field `json:\"-\"`", err)
	}
	prompt, turn, err := g.prompt(ctx, r, 1)
	if err != nil {
		return err
	}
	result, err := g.answer(ctx, g.tellSchema(ctx, r, g.ContextLength()-len(prompt)), nil)
	switch {
	case err != nil:
		return err
	case result.Reason != ReasonEnd:
		return faultf(ErrCutShort, "the answer was cut short after %d tokens; raise MaxTokens, or shorten the prompt", len(result.Tokens))
	}
	return errors.Wrap(json.Unmarshal([]byte(turn.Start+result.Text), target), "the type refuses the answer")
}

// tellSchema puts the schema before the user's last message, where requests that differ in their texts share it as a prefix.
// It leaves three quarters of the room, in tokens, to the answer.
func (g *Generator) tellSchema(ctx context.Context, r Request, room int) Request {
	words := "Answer in JSON that fits this schema:\n" + calls.JSON(r.Schema) + "\n\n"
	if _, err := g.vocabulary.encode(ctx, words, room/4, tokenize.Options{SpecialAsText: true}); err != nil {
		return r
	}
	r.Messages = slices.Clone(r.Messages)
	for i, m := range slices.Backward(r.Messages) {
		if m.Role == "user" {
			r.Messages[i].Content = words + m.Content
			break
		}
	}
	return r
}
