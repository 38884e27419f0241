package build

import "github.com/ndtorch/ndtorch/internal/compile/sym"

// Carry says where a layer keeps its state of fixed size from one step of generation to the next. Whole texts need none.
type Carry struct {
	// Marks counts the rows after which a snapshot is written, in order.
	Marks Value
	// Snapshots lists for each text the one that it goes on from, unless it starts here, and then one for each of its marks.
	Snapshots Value
	// Offset is where the layer's floats start in each snapshot.
	Offset int
}

func (c Carry) operands(texts Texts) []any {
	if texts.Step == nil {
		return []any{texts.Lengths, nil, nil, 0}
	}
	return []any{texts.Step.Slices, c.Marks, c.Snapshots, c.Offset}
}

// CausalConv convolves each feature with itself in the last few tokens of its text. Its state is the rows of all those but one.
type CausalConv struct {
	Weight Value // [taps, features]
	Bias   Value // optional
	SiLU   bool  // follows
	Carry
}

// Apply keeps the shape of x, which has a row for each token.
func (c CausalConv) Apply(x Value, texts Texts) Value {
	x.fits("convolution", c.Weight, c.Weight.Size(0), x.Size(-1))
	operands := append([]any{x, c.Weight, c.Bias}, c.operands(texts)...)
	if c.SiLU {
		operands = append(operands, "silu")
	}
	return x.b.Op("ndtorch::convolve_texts", x.DType, x.Shape, operands...).rowMajorIf(true)
}

// DeltaRule is the gated delta rule, as cgo/kernels/mixers.h describes it. Its state is Depth floats for each feature of the values.
type DeltaRule struct {
	KeyHeads, Depth       int
	LogSpeeds, StepBiases Value // for each head of values
	Carry
}

// Apply takes each token's queries, keys and values side by side. steps and writes have a number for each head of values.
func (d DeltaRule) Apply(x, steps, writes Value, texts Texts) Value {
	width, _ := x.Size(-1).Fixed()
	shape := x.resized(-1, sym.Int(width-2*int64(d.KeyHeads*d.Depth)))
	operands := append([]any{x, steps, writes, d.LogSpeeds, d.StepBiases, d.KeyHeads, d.Depth}, d.operands(texts)...)
	return x.b.Op("ndtorch::delta_net", x.DType, shape, operands...).rowMajorIf(true)
}
