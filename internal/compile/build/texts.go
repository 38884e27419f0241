package build

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Texts says how the rows of a matrix, one for each token, divide into texts that lie end to end.
type Texts struct {
	IDs     Value // int64, for each token
	Lengths Value // int64, for each text
	// Mask is optional. It is an int64 for each token, and 0 for one that no other may attend to.
	Mask Value
	// Pages is optional. With it the rows are slices of longer texts, and there are no Lengths.
	Pages *Pages
}

// OrFilled returns x, which is an input that may be left out, or else a tensor like another, all of one number.
func (x Value) OrFilled(like Value, fill int) Value {
	return x.b.Op("ndtorch::or_filled", like.DType, like.Shape, x, like, fill).rowMajorIf(true)
}

// same calls an operator whose result has the dtype and shape of x.
func (x Value) same(op string, operands ...any) Value {
	return x.b.Op(op, x.DType, x.Shape, append([]any{x}, operands...)...).rowMajorIf(x.rowMajor())
}

// First returns the row of each text's first token.
func (t Texts) First(x Value) Value {
	return x.Rows(t.Lengths.same("cumsum", 0).Sub(t.Lengths))
}

// Mean returns the mean of each text's rows, but for those that the mask hides.
func (t Texts) Mean(x Value) Value {
	reduce := func(x Value, how string) Value {
		return x.b.Op("segment_reduce", x.DType, x.resized(0, t.Lengths.Size(0)), x, how, t.Lengths)
	}
	if t.Mask.Value == nil {
		return reduce(x, "mean")
	}
	shares := t.Mask.To(x.DType).Reshape(-1, 1)
	return reduce(x.Mul(shares), "sum").Div(reduce(shares, "sum"))
}

// Positions numbers each text's tokens from 0.
func (t Texts) Positions() Value {
	if t.Pages != nil {
		return t.Pages.Positions
	}
	return t.count(t.IDs.same("ones_like")).same("sub.Scalar", 1)
}

// PositionsAfter numbers each text's tokens from pad + 1. One whose id is pad is passed over, and gets that number.
func (t Texts) PositionsAfter(pad int) Value {
	counts := t.IDs.b.Op("ne.Scalar", tensor.Bool, t.IDs.Shape, t.IDs, pad).To(tensor.Int64)
	return t.count(counts).Mul(counts).same("add.Scalar", pad)
}

// count returns the running sum of a number for each token, which starts again in each text.
func (t Texts) count(x Value) Value {
	sums := x.same("cumsum", 0)
	return sums.Sub(x.b.Op("repeat_interleave.self_Tensor", x.DType, x.Shape, t.First(sums.Sub(x)), t.Lengths))
}

// SelfAttention lets each token attend to those of its own text. Only Heads is required.
type SelfAttention struct {
	Heads int
	// ByDistance has scores to add, in a row for each head or one for all. Its middle column is for a key
	// at the query's own place, and its ends serve all the keys that lie further.
	ByDistance Value
}

// Window returns the ByDistance that hides the keys more than reach tokens from their query.
func (b *Builder) Window(reach int) Value {
	scores := make([]float32, 2*reach+3)
	scores[0], scores[len(scores)-1] = float32(math.Inf(-1)), float32(math.Inf(-1))
	return b.Constant("window", scores, 1, len(scores))
}

func (t Texts) expectHeads(q, k, v Value, heads int) {
	width, _ := q.Size(-1).Fixed()
	keys, _ := k.Size(-1).Fixed()
	fits := equal(q.Shape, []*sym.Expr{t.IDs.Size(0), sym.Int(width)}) && equal(k.Shape, q.resized(-1, sym.Int(keys))) && equal(k.Shape, v.Shape)
	fits = fits && heads > 0 && width > 0 && keys > 0 && width%int64(heads) == 0 && width%keys == 0 && keys%(width/int64(heads)) == 0
	q.b.expect(fits, "attention: %v, %v and %v do not make %d heads for each token", q, k, v, heads)
}

// Apply takes q of the shape [tokens, heads * n]. k and v may have fewer heads, each of which serves several in a row.
func (a SelfAttention) Apply(q, k, v Value, texts Texts) Value {
	b := q.b
	texts.expectHeads(q, k, v, a.Heads)
	var byKey Value
	if mask := texts.Mask; mask.Value != nil {
		byKey = b.Op("where.Scalar", tensor.Float32, mask.Shape, mask.To(tensor.Bool), 0.0, math.Inf(-1))
	}
	return b.Op("ndtorch::attend_within", q.DType, q.Shape, q, k, v, texts.Lengths, a.Heads, byKey, a.ByDistance).rowMajorIf(true)
}
