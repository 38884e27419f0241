package layer

import (
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The layers here stand where attention would, and keep a state of fixed size in place of every token's keys.

// ShortConv is LFM2's convolution over the last few tokens, with a gate before it and one after.
type ShortConv struct {
	Taps   int
	Biased bool
}

// Apply keeps the shape of x.
func (c ShortConv) Apply(m Module, x Value) Value {
	linear := Linear{Biased: c.Biased}
	parts := linear.To(3*Width(x)).Apply(m.At("in_proj"), m.unpadded(x)).Chunks(3)
	before, after, x := parts[0], parts[1], parts[2]
	x = causalConv{taps: c.Taps, biased: c.Biased}.Apply(m.At("conv"), before.Mul(x))
	return linear.To(Width(x)).Apply(m.At("out_proj"), after.Mul(x))
}

// DeltaNet is Gated DeltaNet: linear attention in which each head keeps a matrix from keys to values. At each token
// that fades a little, and is corrected towards the token's own value.
type DeltaNet struct {
	Heads, KeyHeads            int   // Each head of queries and keys serves several of values.
	KeyFeatures, ValueFeatures int   // in a head
	Taps                       int   // of the convolution that all three go through
	Norm                       Layer // of each head's result
}

// Apply keeps the shape of x.
func (d DeltaNet) Apply(m Module, x Value) Value {
	const most = 1 << 12
	if min(d.KeyHeads, d.Heads, d.KeyFeatures, d.ValueFeatures) < 1 || max(d.Heads, d.KeyFeatures, d.ValueFeatures) > most || d.Heads%d.KeyHeads != 0 {
		m.Fail("linear attention cannot have %d heads of %d for values, and %d of %d for keys", d.Heads, d.ValueFeatures, d.KeyHeads, d.KeyFeatures)
		return x
	}
	x = m.unpadded(x)
	keys, values := d.KeyHeads*d.KeyFeatures, d.Heads*d.ValueFeatures
	project := func(name string, outputs int) Value { return Linear{Outputs: outputs}.Apply(m.At(name), x) }
	mixed, gate := project("in_proj_qkv", 2*keys+values), project("in_proj_z", values)
	steps, writes := project("in_proj_a", d.Heads), project("in_proj_b", d.Heads)

	mixed = causalConv{taps: d.Taps, silu: true}.Apply(m.At("conv1d"), mixed)
	mixed = build.DeltaRule{
		KeyHeads: d.KeyHeads, Depth: d.KeyFeatures, LogSpeeds: m.Weight("A_log", d.Heads), StepBiases: m.Weight("dt_bias", d.Heads),
		Carry: m.carry(d.KeyFeatures * values),
	}.Apply(mixed, steps, writes, m.Texts)
	mixed = d.Norm.Apply(m.At("norm"), mixed.Reshape(-1, d.Heads, d.ValueFeatures)).Flatten(1)
	return Linear{Outputs: Width(x)}.Apply(m.At("out_proj"), mixed.Mul(gate.SiLU()))
}

// causalConv is a torch.nn.Conv1d with a group for each feature, over a text that is padded at its start.
type causalConv struct {
	taps         int
	biased, silu bool
}

func (c causalConv) Apply(m Module, x Value) Value {
	stored := m.matrix(Width(x), 1, c.taps)
	if m.Err() != nil { // The taps can be trusted only now.
		return x
	}
	weight := m.AtLoad(stored.Name, func() Value { return stored.Flatten(1).Transpose(0, 1).Contiguous() })
	return build.CausalConv{Weight: weight, Bias: m.bias(Width(x), c.biased), SiLU: c.silu, Carry: m.carry((c.taps - 1) * Width(x))}.Apply(x, m.Texts)
}

// unpadded zeroes the rows that the mask hides. Those before a text then leave its state empty.
func (g *Graph) unpadded(x Value) Value {
	if g.Texts.Mask.Value == nil {
		return x
	}
	return x.Mul(g.Texts.Mask.To(tensor.Float32).Reshape(-1, 1))
}

// carry declares that a layer keeps so many floats from step to step. The first call adds the inputs marks and snapshots.
func (g *Graph) carry(floats int) build.Carry {
	const line = 16 // Each layer's floats start at a line of the cache.
	if g.Form != Step {
		return build.Carry{}
	}
	if g.Carried == 0 {
		g.carrying.Marks = g.input("marks", tensor.Int64, false, nil, sym.Symbol("marked"))
		g.carrying.Snapshots = g.ListInput("snapshots")
		g.inputs = append(g.inputs, signature.Input{Name: "snapshots", Value: g.carrying.Snapshots.Value})
	}
	g.carrying.Offset = g.Carried
	g.Carried += max(1, (floats+line-1)/line) * line
	return g.carrying
}
