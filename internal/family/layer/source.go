package layer

import (
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var targetLength = sym.Symbol("decoder_length")

// Source is what an encoder made of its inputs, for a decoder to attend to.
type Source struct {
	rows  Value // one for each key
	texts build.Texts
}

// Encode writes an encoder, which adds its own inputs. It gives a row for each token, or a matrix of a fixed size for
// each input. A step runs many times for each source, so its encoder is a graph apart: see [Graph.Encoder].
func (m Module) Encode(encoder func(Module) Value) Source {
	if m.Form == Step {
		m.Encoder = New(Packed)
		m.Encoder.MaxTokens = m.MaxTokens
		m.Graph = m.Encoder
	}
	x := encoder(m)
	if len(x.Shape) != 3 {
		return Source{x, m.Texts}
	}
	keys, _ := x.Size(1).Fixed()
	m.FixedKeys = int(keys)
	return Source{x.Reshape(-1, Width(x)), build.Texts{Lengths: m.filled(x.Size(1))}}
}

// Target adds the inputs of the decoder that follows an encoder, and returns the id of each token. They are those of
// [Graph.Tokens], whose names begin with decoder_ unless the form is Step. A step then takes source_slices and source_pages,
// as [build.TextAttention.ToSources] does.
func (g *Graph) Target() Value {
	if g.Form != Step {
		return g.tokens("decoder_", targetLength)
	}
	ids := g.Tokens()
	g.sourceSlices = g.input("source_slices", tensor.Int64, false, nil, sym.Symbol("sources"), 2)
	g.sourcePages = g.listInput("source_pages")
	return ids
}

// Shifted is [Graph.Target] for a decoder that reads the encoder's own tokens, each one place later. first has
// a token for each text to begin with. The graph's Texts keep their ids, and hide none.
func (g *Graph) Shifted(first Value) Value {
	g.Texts.Mask = Value{}
	return g.Texts.Shifted(first)
}

func (g *Graph) listInput(name string) Value {
	x := g.ListInput(name)
	g.inputs = append(g.inputs, signature.Input{Name: name, Value: x.Value})
	return x
}

// Over returns a layer that lets each text attend to its source.
func (a Attention) Over(source Source) Func {
	return func(m Module, x Value) Value { return a.Across(m, x, source) }
}

// Across lets each text attend to its source. The encoder of a step makes the keys and values, and keeps them.
// The attention has no Joined, HeadNorm or Rope.
func (a Attention) Across(m Module, x Value, source Source) Value {
	if !a.measure(m, x) {
		return x
	}
	keeper := m
	if m.Form == Step {
		keeper.Graph = m.Encoder
	}
	q := a.queries(m, x)
	k, v := a.keys(keeper, source.rows)
	if m.Err() != nil || keeper.Err() != nil {
		return x
	}
	core := a.core(m)
	if m.Form != Step {
		return a.out(m, x, core.Across(q, k, v, m.Texts, source.texts))
	}
	core.Pages, core.Layer = keeper.keep(State{KeyHeads: a.KeyHeads, Features: a.Features})
	if len(keeper.States) > 1 || a.KeyHeads != a.Heads {
		m.Fail("the layers that attend to the source must have the same heads, each with keys of its own")
	}
	if len(keeper.outputs) == 0 {
		keeper.Output("lengths", source.texts.Lengths)
	}
	keeper.outputs[0] = core.Store(k, v, keeper.outputs[0])
	core.Pages = m.sourcePages
	m.crossings = append(m.crossings, crossing{core, q})
	return a.out(m, x, core.ToSources(q, m.sourceSlices))
}
