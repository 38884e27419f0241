package generate

import (
	"slices"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
)

func (r Request) bindsText() bool { return given(r.Schema) != nil || r.Choices != nil }

// checkShape finds the faults in Schema and Choices that need no grammar.
func (r Request) checkShape() error {
	schema := given(r.Schema)
	switch {
	case schema != nil && r.Choices != nil:
		return faultf(ErrInvalidRequest, "the request has both Schema and Choices; give only one")
	case schema != nil && len(schema) == 0:
		return faultf(ErrInvalidRequest, "Schema is empty; give a JSON Schema, or nil for free text")
	case r.Choices != nil && len(r.Choices) == 0:
		return faultf(ErrInvalidRequest, "Choices is empty, so no answer can fit; give some, or nil for free text")
	case slices.ContainsFunc(r.Choices, func(choice string) bool { return !utf8.ValidString(choice) }):
		return faultf(ErrInvalidRequest, "one of Choices is not valid UTF-8; convert it")
	case r.IgnoreEnd && (r.bindsText() || len(r.shownTools()) > 0):
		return faultf(ErrInvalidRequest, "IgnoreEnd would go on past the end of what Schema, Choices or Tools allow; leave it out")
	}
	return nil
}

// plan returns nil for an answer that is free text from start to end.
func (v *vocabulary) plan(r Request, turn chat.Turn) (*shape.Plan, error) {
	wish := shape.Wish{
		Turn: turn, Schema: given(r.Schema), Choices: r.Choices,
		Tools: r.callableTools(), MustCall: r.mustCall(), OneCall: r.OneCall || r.namedTool() != "",
	}
	if wish.Free() {
		return nil, nil
	}
	wish.Spaced = len(r.Messages) == 0 && v.sources == 0 || v.tokenizer.DropsFirstSpace()
	plan, err := v.shapes.Plan(wish)
	if err != nil {
		return nil, faultf(ErrInvalidRequest, "%v", err)
	}
	return plan, nil
}
