// Package layer has the parts from which a family writes its graphs. Each is a small value, whose Apply takes the
// [Module] that holds its weights:
//
//	x = x.Add(mlp.Apply(m.At("mlp"), norm.Apply(m.At("post_attention_layernorm"), x)))
//
// The first mistake is recorded, so expressions chain, and [Graph.Finish] returns it.
package layer

import (
	"cmp"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Value is a tensor in a graph. That of some texts has a row for each token.
type Value = build.Value

// Layer is any of this package's values that takes one tensor to another.
type Layer interface{ Apply(m Module, x Value) Value }

// Form is how a graph is called.
type Form int

const (
	// Padded takes and gives what the model does in Python.
	Padded Form = iota
	// Packed takes texts that lie end to end, and gives only its first output. See [Graph.Tokens].
	Packed
	// Step takes the next tokens of some texts, and the [State] of those before them.
	Step
)

// Graph is a network while a family writes it.
type Graph struct {
	*build.Builder
	Form Form
	// MaxTokens is the length of the longest text, or 0 if there is no limit.
	MaxTokens int
	// Labels is how many classes the config gives a classifier, or 0.
	Labels int
	// Asked, unless nil, has the only tokens whose logits are wanted.
	Asked []int
	// Texts says which rows are whose, once the graph has tokens.
	Texts build.Texts
	// States is what the layers have declared so far.
	States []State
	// PlainPrompt is the longest prompt whose length leaves no mark on a text's state.
	PlainPrompt int
	// ShortText, unless 0, is the longest text that has the state of a short one. Every token of a longer one has another.
	ShortText int
	// Carried is how many floats the layers with a state of fixed size keep, all in one snapshot.
	Carried int
	// Vocabulary is the number of rows in the table of its tokens.
	Vocabulary int

	// Generates says that the head will predict the next token.
	Generates bool
	// Encoder is the graph that writes the pages of a step's sources, or nil. It is Packed, and takes their pages last.
	Encoder *Graph
	// FixedKeys is how many keys an encoder makes of each input that is not a text.
	FixedKeys int
	// Bands are those of the spectrogram that it reads, and Framing that of its samples, if it reads either.
	Bands   int
	Framing Framing

	refusal   error // of the config, which comes before any mistake in the graph
	inputs    []signature.Input
	names     []string
	outputs   []Value
	matrix    Value // of ids, in the Padded form
	types     Value
	picks     Value
	prompts   Value
	pages     []Value // for each of States
	carrying  build.Carry
	rotations map[rotation]build.Rotation
	loader

	sourceSlices, sourcePages Value
	crossings                 []crossing
}

// New returns an empty graph.
func New(form Form) *Graph {
	return &Graph{Builder: build.New(nil), Form: form, PlainPrompt: math.MaxInt, rotations: map[rotation]build.Rotation{}, loader: newLoader()}
}

// Refuse records that we do not implement a setting of the config.
func (g *Graph) Refuse(key string, value any) {
	g.refusal = cmp.Or(g.refusal, checkpoint.Unimplemented(key, value))
}

func (g *Graph) input(name string, dtype tensor.DType, optional bool, example []int, sizes ...build.Size) Value {
	x := g.Input(name, dtype, sizes...)
	g.inputs = append(g.inputs, signature.Input{Name: name, Value: x.Value, Optional: optional, Example: example})
	return x
}

// Output adds the next of the results.
func (g *Graph) Output(name string, x Value) {
	if g.Form == Padded || len(g.outputs) == 0 {
		g.names, g.outputs = append(g.names, name), append(g.outputs, x)
	}
}

// TakeOutput takes back the result of a graph that is not Padded, so that more can follow it.
func (g *Graph) TakeOutput() Value {
	x := g.outputs[0]
	g.names, g.outputs = nil, nil
	return x
}

// OutputWidth returns the length of a row of the first result, or 0 after a mistake.
func (g *Graph) OutputWidth() int {
	if len(g.outputs) == 0 || g.Err() != nil {
		return 0
	}
	return Width(g.outputs[0])
}

// TokenOutput is Output for a value that may have a row for each token. The Padded form gives each text its own matrix.
func (g *Graph) TokenOutput(name string, x Value) {
	if g.Form == Padded && g.Texts.IDs.Value != nil && g.Err() == nil {
		sizes := []build.Size{Batch, g.matrix.Size(1)}
		if len(x.Shape) == 2 {
			sizes = append(sizes, x.Size(1))
		}
		x = x.Reshape(sizes...)
	}
	g.Output(name, x)
}

// Finish returns the graph and how it is called, or the first mistake.
func (g *Graph) Finish() (*graph.Graph, *signature.Signature, error) {
	g.checkNoneLeftOver()
	whole, err := g.Builder.Finish(g.outputs...)
	if err = cmp.Or(g.refusal, errors.WithMessage(err, "the weights do not fit config.json")); err != nil {
		return nil, nil, err
	}
	whole.FewRows, whole.Storable = g.Form == Step, true
	var params []signature.Param
	for i, input := range g.inputs {
		params = append(params, signature.Param{Name: input.Name, Tree: &signature.Tree{Index: i}})
	}
	result := &signature.Tree{Kind: signature.Dict, Keys: g.names}
	for i := range g.names {
		result.Children = append(result.Children, &signature.Tree{Index: i})
	}
	ranges := map[string]sym.Range{}
	if g.matrix.Value != nil && g.MaxTokens > 0 {
		ranges[length.Name()] = sym.Range{Min: 1, Max: int64(g.MaxTokens)}
		ranges[g.matrix.Size(1).Name()] = ranges[length.Name()]
	}
	return whole, signature.New(params, g.inputs, result, ranges, nil), nil
}

// Width returns the number of features in each row of x.
func Width(x Value) int {
	n, _ := x.Size(-1).Fixed()
	return int(n)
}
