package build

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// TextAttention lets each token attend to those of one text. Only Heads is required.
type TextAttention struct {
	Heads  int
	Scale  float64 // 0 is 1/sqrt(features)
	Causal bool
	// Window lets a query see only the keys less than so many places away, on either side unless Causal.
	// 0 is no limit.
	Window int
	// SoftCap turns each score into SoftCap * tanh(score / SoftCap), before any bias or mask. 0 is none.
	SoftCap float64
	// ByDistance has scores to add, in a row for each head or one for all. Its middle column is for a key
	// at the query's own place, and its ends serve all the keys that lie further.
	ByDistance Value
	// Relative is optional, and only for whole texts.
	Relative *Relative

	// Pages is for a step of generation. It lists the pages of each text in turn, from the first that one
	// of its rows sees to the one that takes its last row.
	Pages Value
	Layer int // which part of each of those pages is this layer's
}

// Relative gives the distance from a query to a key a key and a query of its own. Their products with the tokens'
// are added to the score, and are not scaled.
type Relative struct {
	Keys, Queries Value // of the shape [heads, buckets, features]
	// Buckets has the int64 bucket of each distance. They lie as the columns of ByDistance do.
	Buckets Value
}

// ListInput adds an input that is a list of tensors.
func (b *Builder) ListInput(name string) Value {
	x := Value{Value: &graph.Value{Name: name, Kind: graph.List}, b: b}
	b.body.Inputs = append(b.body.Inputs, x.Value)
	return x
}

// Apply lets each text attend to itself. q has the shape [tokens, heads * features]. k and v may have
// fewer heads, each of which serves several in a row. In a step of generation, they are added to the pages.
func (a TextAttention) Apply(q, k, v Value, texts Texts) Value {
	if texts.Step == nil {
		return a.Across(q, k, v, texts, texts)
	}
	a.check(q, k, v, texts, texts)
	q.b.expect(a.Causal && a.Pages.Value != nil && texts.Mask.Value == nil, "attention: a step of generation is causal, and has pages and no mask")
	return a.call("ndtorch::attend_pages", q, k, v, texts.Step.Slices, a.Pages, a.Layer, a.Heads)
}

// Across lets each text attend to the source with the same number, whose tokens are the rows of k and v.
// Places count from the start of each. A token whose source is empty, or all hidden, gets zeros.
func (a TextAttention) Across(q, k, v Value, texts, sources Texts) Value {
	a.check(q, k, v, texts, sources)
	q.b.expect(texts.Lengths.Value != nil && sources.Lengths.Value != nil, "attention: the texts and their sources need lengths")
	var byKey Value
	if mask := sources.Mask; mask.Value != nil {
		byKey = q.b.Op("where.Scalar", tensor.Float32, mask.Shape, mask.To(tensor.Bool), 0.0, math.Inf(-1))
	}
	return a.call("ndtorch::attend_within", q, k, v, texts.Lengths, sources.Lengths, byKey, a.Heads, a.Causal)
}

// Store writes all the keys and values of sources of some lengths to the Pages. It returns the lengths, which the graph must use.
func (a TextAttention) Store(k, v, lengths Value) Value {
	return k.b.Op("ndtorch::store_source", lengths.DType, lengths.Shape, k, v, lengths, a.Pages, a.Layer, a.Heads).rowMajorIf(true)
}

// ToSources is Across for a step of generation, whose Pages are those that Store wrote. slices has two numbers for each
// source: how many keys it has, and how many of the rows attend to it.
func (a TextAttention) ToSources(q, slices Value) Value {
	return a.call("ndtorch::attend_source", q, slices, a.Pages, a.Layer, a.Heads)
}

// SharesOfSources gives each row's share of each key in ToSources, summed over some heads. Every source must have so many keys.
func (a TextAttention) SharesOfSources(q, slices Value, heads []int, keys int) Value {
	shares := a.call("ndtorch::source_shares", q, slices, a.Pages, a.Layer, a.Heads, heads, keys)
	shares.Shape = q.resized(-1, sym.Int(int64(keys)))
	return shares.rowMajorIf(true)
}

// call adds the operands that say how to score, which come last in each operator.
func (a TextAttention) call(op string, q Value, operands ...any) Value {
	operands = append(append([]any{q}, operands...), a.Scale, a.SoftCap, a.ByDistance, a.Window)
	if r := a.Relative; r != nil {
		operands = append(operands, r.Keys, r.Queries, r.Buckets)
	}
	return q.b.Op(op, q.DType, q.Shape, operands...).rowMajorIf(true)
}

func (a TextAttention) check(q, k, v Value, texts, sources Texts) {
	heads := int64(a.Heads)
	width, _ := q.Size(-1).Fixed()
	keys, _ := k.Size(-1).Fixed()
	rows := k.Size(0)
	if sources.IDs.Value != nil { // A source of sound has no tokens.
		rows = sources.IDs.Size(0)
	}
	fits := equal(q.Shape, []*sym.Expr{texts.IDs.Size(0), sym.Int(width)}) &&
		equal(k.Shape, []*sym.Expr{rows, sym.Int(keys)}) && equal(k.Shape, v.Shape)
	fits = fits && heads > 0 && width > 0 && keys > 0 && width%heads == 0 && width%keys == 0 && keys%(width/heads) == 0
	q.b.expect(fits, "attention: %v, %v and %v do not make %d heads for each token", q, k, v, heads)
	valid := math.Abs(a.Scale) <= math.MaxFloat32 && a.SoftCap >= 0 && a.SoftCap <= math.MaxFloat32 && a.Window >= 0
	q.b.expect(valid, "attention: there cannot be a scale of %v, a soft cap of %v and a window of %d", a.Scale, a.SoftCap, a.Window)
}
