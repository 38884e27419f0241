package build

import "github.com/ndtorch/ndtorch/internal/tensor"

// Texts says how the rows of a matrix, one for each token, divide into texts that lie end to end.
type Texts struct {
	IDs     Value // int64, for each token
	Lengths Value // int64, for each text
	// Mask is optional. It is an int64 for each token, and 0 for one that no other may attend to.
	Mask Value
	// Step is optional. With it the rows are slices of longer texts, and there are no Lengths.
	Step *Step
}

// Step says where the rows of a step of generation lie in their texts.
type Step struct {
	Positions Value // int64, for each token
	Slices    Value // int64, for each text: how many of its tokens came before, and how many rows it has
}

// OrFilled returns x, which is an input that may be left out, or else a tensor like another, all of one number.
func (x Value) OrFilled(like Value, fill int) Value {
	return x.b.Op("ndtorch::or_filled", like.DType, like.Shape, x, like, fill).rowMajorIf(true)
}

// same calls an operator whose result has the dtype and shape of x.
func (x Value) same(op string, operands ...any) Value {
	return x.b.Op(op, x.DType, x.Shape, append([]any{x}, operands...)...).rowMajorIf(x.rowMajor())
}

// Positions numbers each text's tokens from 0.
func (t Texts) Positions() Value {
	if t.Step != nil {
		return t.Step.Positions
	}
	return t.count(t.IDs.same("ones_like")).same("sub.Scalar", 1)
}

// PositionsFrom numbers them from another start.
func (t Texts) PositionsFrom(first int) Value { return t.Positions().same("add.Scalar", first) }

// PositionsAfter numbers each text's tokens from pad + 1. One whose id is pad is passed over, and gets that number.
func (t Texts) PositionsAfter(pad int) Value {
	counts := t.IDs.b.Op("ne.Scalar", tensor.Bool, t.IDs.Shape, t.IDs, pad).To(tensor.Int64)
	if t.Step != nil { // transformers counts all that its cache holds.
		return t.PositionsFrom(1).Mul(counts).same("add.Scalar", pad)
	}
	return t.count(counts).Mul(counts).same("add.Scalar", pad)
}

// Each returns one id for each text.
func (t Texts) Each(id int) Value { return t.Lengths.same("full_like", id) }

// Shifted returns the id before each token's. first has one for the start of each text.
func (t Texts) Shifted(first Value) Value {
	return t.IDs.same("roll", []int{1}, []int{0}).same("index_copy", 0, t.Starts(), first)
}

// count returns the running sum of a number for each token, which starts again in each text.
func (t Texts) count(x Value) Value {
	sums := x.same("cumsum", 0)
	return sums.Sub(x.b.Op("repeat_interleave.self_Tensor", x.DType, x.Shape, t.First(sums.Sub(x)), t.Lengths))
}

// Neighbours gives each token the row of the one that lies so many places after it, or zeros if its text has none there.
func (t Texts) Neighbours(x Value, after int) Value {
	places := t.Positions().same("add.Scalar", after)
	begun := x.b.Op("ge.Scalar", tensor.Bool, places.Shape, places, 0)
	t.Mask = begun.Mul(places.Less(t.ForEachToken(t.Lengths))).To(tensor.Int64)
	return t.Masked(x.Rows(t.ForEachToken(t.Starts()).Add(places.Mul(t.Mask))), 0)
}
