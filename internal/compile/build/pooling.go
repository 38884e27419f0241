package build

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// These take a row for each token to a row for each text. No text's result depends on another's.

// Starts returns the number of each text's first row.
func (t Texts) Starts() Value { return t.Lengths.same("cumsum", 0).Sub(t.Lengths) }

// First returns the row of each text's first token.
func (t Texts) First(x Value) Value { return x.Rows(t.Starts()) }

// Last returns the row of each text's last token.
func (t Texts) Last(x Value) Value { return x.Rows(t.Lengths.same("cumsum", 0).same("sub.Scalar", 1)) }

// LastBut returns the row of each text's last token whose id is not pad, or else of its first.
func (t Texts) LastBut(pad int, x Value) Value { return t.last("ne.Scalar", pad, x) }

// LastOf returns the row of each text's last token that has an id, or else of its first.
func (t Texts) LastOf(id int, x Value) Value { return t.last("eq.Scalar", id, x) }

// LastUnpadded is LastBut as it would be if each text's padding were all at its end.
func (t Texts) LastUnpadded(pad int, x Value) Value {
	counted := x.b.Op("ne.Scalar", tensor.Bool, t.IDs.Shape, t.IDs, pad).To(tensor.Int64)
	return x.Rows(t.Starts().same("index_add", 0, t.owners(), counted).same("sub.Scalar", 1).same("maximum", t.Starts()))
}

func (t Texts) last(comparison string, id int, x Value) Value {
	places := t.Positions().Mul(x.b.Op(comparison, tensor.Bool, t.IDs.Shape, t.IDs, id).To(tensor.Int64))
	return x.Rows(t.Starts().Add(t.Lengths.same("zeros_like").same("scatter_reduce.two", 0, t.owners(), places, "amax")))
}

// FirstWithMost returns the row of each text's first token that has its highest score. Scores are int64, and not negative.
func (t Texts) FirstWithMost(scores, x Value) Value {
	most := t.Lengths.same("zeros_like").same("scatter_reduce.two", 0, t.owners(), scores, "amax")
	places := scores.Less(t.ForEachToken(most)).Choose(t.ForEachToken(t.Lengths), t.Positions())
	return x.Rows(t.Starts().Add(t.Lengths.same("scatter_reduce.two", 0, t.owners(), places, "amin")))
}

// Matches returns 1 for each token that has an id, and else 0.
func (t Texts) Matches(id int) Value {
	return t.IDs.b.Op("eq.Scalar", tensor.Bool, t.IDs.Shape, t.IDs, id).To(tensor.Int64)
}

// From returns the Mask that hides so many tokens at the start of each text.
func (t Texts) From(skipped Value) Value {
	return t.IDs.b.Op("ge.Tensor", tensor.Bool, t.IDs.Shape, t.Positions(), t.ForEachToken(skipped)).To(tensor.Int64)
}

// ForEachToken repeats each text's row for each of its tokens.
func (t Texts) ForEachToken(x Value) Value { return x.Rows(t.owners()) }

// owners returns the number of each token's text.
func (t Texts) owners() Value {
	return t.IDs.b.Op("repeat_interleave.Tensor", tensor.Int64, t.IDs.Shape, t.Lengths).rowMajorIf(true)
}

// SumOfRows adds up, for each text, the rows of a table that its IDs name. Each token may have a factor.
func (t Texts) SumOfRows(table, factors Value) Value {
	const sum = 0
	sums := Value{Value: &graph.Value{Name: table.Name + "_sums", DType: table.DType, Shape: table.resized(0, t.Lengths.Size(0))}, b: table.b}
	// The other results are for training.
	results := []*graph.Value{sums.Value, {Name: "owners"}, {Name: "sizes"}, {Name: "places"}}
	table.b.Node("_embedding_bag_forward_only", results, table, t.IDs, t.Starts(), false, sum, false, factors)
	return sums.rowMajorIf(true)
}

// The rest leave out the rows that the mask hides.

// Sum adds up each text's rows, in order.
func (t Texts) Sum(x Value) Value {
	shape := x.resized(0, t.Lengths.Size(0))
	zeros := x.b.Op("zeros", x.DType, shape, shape, x.DType).rowMajorIf(true)
	return zeros.same("index_add", 0, t.owners(), t.Masked(x, 0))
}

// Counts returns a column with the number of each text's rows.
func (t Texts) Counts() Value {
	if t.Mask.Value == nil {
		return t.Lengths.To(tensor.Float32).Reshape(t.Lengths.Size(0), 1)
	}
	return t.Sum(t.Mask.To(tensor.Float32).Reshape(t.Mask.Size(0), 1))
}

// Mean returns the mean of each text's rows.
func (t Texts) Mean(x Value) Value { return t.Sum(x).Div(t.Counts()) }

// Largest returns the largest of each feature in each text.
func (t Texts) Largest(x Value) Value {
	return x.b.Op("segment_reduce", x.DType, x.resized(0, t.Lengths.Size(0)), t.Masked(x, math.Inf(-1)), "max", t.Lengths)
}

// Masked fills the rows that the mask hides.
func (t Texts) Masked(x Value, fill float64) Value {
	if t.Mask.Value == nil {
		return x
	}
	hidden := x.b.Op("eq.Scalar", tensor.Bool, []*sym.Expr{t.Mask.Size(0), one}, t.Mask.Reshape(t.Mask.Size(0), 1), 0)
	return x.same("masked_fill.Scalar", hidden, fill)
}
