package layer

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Batch is the number of texts or images in a call.
var Batch = sym.Symbol("batch")

var length = sym.Symbol("length")

// Tokens adds the inputs of a text model, and returns the id of each token. The inputs depend on the form:
//
//	Padded  input_ids and, optionally, attention_mask and token_type_ids
//	Packed  input_ids and token_type_ids, end to end, and the lengths of the texts
//	Step    input_ids, position_ids and slices, as [build.Step] has them; picks, which lists the rows whose
//	        logits are wanted; prompts, the length of each token's prompt; and then a list of pages for each
//	        of [Graph.States]
func (g *Graph) Tokens() Value { return g.tokens("", length) }

// tokens gives each of the inputs' names a prefix.
func (g *Graph) tokens(prefix string, length *sym.Expr) Value {
	vector := func(name string, size build.Size) Value { return g.input(prefix+name, tensor.Int64, false, nil, size) }
	switch g.Form {
	case Padded:
		g.matrix = g.input(prefix+"input_ids", tensor.Int64, false, g.example(), Batch, length)
		g.Texts.IDs = g.matrix.Flatten(0)
		g.Texts.Mask = g.optional(prefix+"attention_mask", 1)
		g.Texts.Lengths = g.filled(length)
	case Packed:
		g.Texts.IDs = vector("input_ids", length)
		g.types = vector("token_type_ids", length)
		g.Texts.Lengths = vector("lengths", Batch)
	case Step:
		g.Texts.IDs = vector("input_ids", length)
		g.Texts.Step = &build.Step{Positions: vector("position_ids", length), Slices: g.input("slices", tensor.Int64, false, nil, Batch, 2)}
		g.picks = vector("picks", sym.Symbol("picked"))
		g.prompts = vector("prompts", length)
	}
	return g.Texts.IDs
}

// filled returns one length for each of the batch.
func (g *Graph) filled(length *sym.Expr) Value {
	return g.Op("full", tensor.Int64, []*sym.Expr{Batch}, []*sym.Expr{Batch}, length, tensor.Int64)
}

// PaddedTokens is [Graph.Tokens] for a model whose texts are padded even when they are Packed. There, a token
// whose type is not 0 is padding that no other may attend to.
func (g *Graph) PaddedTokens() Value {
	ids := g.Tokens()
	if g.Form == Packed {
		g.Texts.Mask = build.Texts{IDs: g.types}.Matches(0)
	}
	return ids
}

// TokenTypes returns the type of each of the graph's tokens.
func (g *Graph) TokenTypes() Value {
	if g.Form == Padded {
		return g.optional("token_type_ids", 0)
	}
	return g.types
}

// lengthsSoFar returns how long each token's text is when transformers computes that token, as float32. It
// takes a prompt at once, and each new token alone. The caller must treat all lengths up to plain alike.
func (g *Graph) lengthsSoFar(plain int) Value {
	if g.Form != Step {
		return g.Texts.ForEachToken(g.Texts.Lengths).To(tensor.Float32)
	}
	return g.inPrompt(plain).Choose(g.prompts.To(tensor.Float32), g.Texts.Positions().To(tensor.Float32).Shift(1))
}

// inPrompt says which tokens of a step belong to a prompt. Among the first plain tokens, the answer must change nothing.
func (g *Graph) inPrompt(plain int) Value {
	g.PlainPrompt = min(g.PlainPrompt, plain)
	return g.Texts.Positions().Less(g.prompts)
}

func (g *Graph) example() []int { return []int{1, min(32, cmp.Or(g.MaxTokens, 32))} }

// optional adds an input with a number for each token, which the caller may leave out.
func (g *Graph) optional(name string, otherwise int) Value {
	return g.input(name, tensor.Int64, true, g.example(), Batch, g.matrix.Size(1)).OrFilled(g.matrix, otherwise).Flatten(0)
}

// Picked returns the rows of x whose logits a step wants.
func (g *Graph) Picked(x Value) Value { return x.Rows(g.picks) }

// Pixels adds the input of an image model. A side of 0 may have any size. Beside texts, it comes right after their ids, as in Python.
func (g *Graph) Pixels(channels, height, width int) Value {
	const usual = 224
	count := Batch
	if len(g.inputs) > 0 {
		count = sym.Symbol("images")
		defer g.moveLastInput(1)
	}
	if height == 0 || width == 0 {
		return g.input("pixel_values", tensor.Float32, false, []int{1, channels, usual, usual}, count, channels, sym.Symbol("height"), sym.Symbol("width"))
	}
	return g.input("pixel_values", tensor.Float32, false, []int{1, channels, height, width}, count, channels, height, width)
}

func (g *Graph) moveLastInput(to int) {
	last := len(g.inputs) - 1
	g.inputs = slices.Insert(g.inputs[:last], to, g.inputs[last])
	g.MoveLastInput(to)
}

// Hidden is [Graph.Tokens] for a Packed graph that goes on from another network. It returns a last input,
// which has that network's row for each token.
func (g *Graph) Hidden(width int) Value {
	g.Tokens()
	return g.input("last_hidden_state", tensor.Float32, false, nil, length, width)
}
