package build

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Linear is torch.nn.Linear. Bias is optional.
type Linear struct{ Weight, Bias Value }

// Linear binds name.weight and name.bias.
func (b *Builder) Linear(name string, inputs, outputs int) Linear {
	return Linear{b.Weight(name+".weight", outputs, inputs), b.Weight(name+".bias", outputs)}
}

// Apply takes x of the shape [..., inputs].
func (l Linear) Apply(x Value) Value {
	x.floats("linear", l.Weight)
	x.fits("linear", l.Weight, l.Weight.Size(0), x.Size(-1))
	x.vectors("linear", l.Weight.Size(0), l.Bias)
	y := x.b.Op("linear", x.DType, x.resized(-1, l.Weight.Size(0)), x, l.Weight, l.Bias)
	return y.namedAfter(l.Weight).rowMajorIf(x.rowMajor())
}

// AddProduct returns the matrix x plus scale times the product of two others.
func (x Value) AddProduct(left, right Value, scale float64) Value {
	x.floats("addmm", left, right)
	x.fits("addmm", left, x.Size(0), right.Size(0))
	x.fits("addmm", right, right.Size(0), x.Size(1))
	return x.b.Op("addmm", x.DType, x.Shape, x, left, right, 1, scale)
}

// Norms returns the length of each row of x, which is summed in float64.
func (x Value) Norms() Value {
	x.floats("norm")
	return x.b.Op("linalg_vector_norm", tensor.Float64, x.resized(-1, one), x, 2, []int{-1}, true, tensor.Float64).To(x.DType)
}

// Mean averages over a dimension, in float64, and drops it.
func (x Value) Mean(dim int) Value {
	x.floats("mean")
	return x.b.Op("mean.dim", tensor.Float64, x.resized(dim), x, []int{dim}, false, tensor.Float64).To(x.DType)
}

// Embedding is torch.nn.Embedding.
type Embedding struct{ Weight Value }

// Apply gives the weight's row for each of ids.
func (e Embedding) Apply(ids Value) Value {
	ids.b.expect(ids.DType == tensor.Int64 || ids.DType == tensor.Int32, "embedding: the ids %v are not int64 or int32", ids)
	ids.fits("embedding", e.Weight, e.Weight.Size(0), e.Weight.Size(-1))
	shape := append(slices.Clone(ids.Shape), e.Weight.Size(-1))
	return ids.b.Op("embedding", e.Weight.DType, shape, e.Weight, ids).namedAfter(e.Weight).rowMajorIf(true)
}

// LayerNorm is torch.nn.LayerNorm over the last dimension. Weight and Bias are optional.
type LayerNorm struct {
	Weight, Bias Value
	Epsilon      float64
}

// Apply takes x of the shape [..., features].
func (l LayerNorm) Apply(x Value) Value {
	x.vectors("layer_norm", x.Size(-1), l.Weight, l.Bias)
	y := x.b.Op("layer_norm", x.DType, x.Shape, x, []*sym.Expr{x.Size(-1)}, l.Weight, l.Bias, l.Epsilon)
	return y.namedAfter(l.Weight).rowMajorIf(true)
}

// RMSNorm is torch.nn.RMSNorm over the last dimension.
type RMSNorm struct {
	Weight  Value
	Epsilon float64
}

// Apply takes x of the shape [..., features].
func (l RMSNorm) Apply(x Value) Value {
	x.vectors("rms_norm", x.Size(-1), l.Weight)
	y := x.b.Op("rms_norm", x.DType, x.Shape, x, []*sym.Expr{x.Size(-1)}, l.Weight, l.Epsilon)
	return y.namedAfter(l.Weight).rowMajorIf(true)
}

// GroupNorm is torch.nn.GroupNorm.
type GroupNorm struct {
	Groups       int
	Weight, Bias Value
	Epsilon      float64
}

// Apply takes x of the shape [batch, channels, ...].
func (l GroupNorm) Apply(x Value) Value {
	x.vectors("group_norm", x.Size(1), l.Weight, l.Bias)
	return x.b.Op("group_norm", x.DType, x.Shape, x, l.Groups, l.Weight, l.Bias, l.Epsilon).namedAfter(l.Weight).rowMajorIf(x.rowMajor())
}

// BatchNorm is torch.nn.BatchNorm1d or 2d, in evaluation mode. Weight and Bias are optional.
type BatchNorm struct {
	Weight, Bias, Mean, Variance Value
	Epsilon                      float64
}

// Apply takes x of the shape [batch, channels, ...].
func (l BatchNorm) Apply(x Value) Value {
	x.vectors("batch_norm", x.Size(1), l.Weight, l.Bias, l.Mean, l.Variance)
	y := x.b.Op("batch_norm", x.DType, x.Shape, x, l.Weight, l.Bias, l.Mean, l.Variance, false, 0.1, l.Epsilon, false)
	return y.namedAfter(l.Weight).rowMajorIf(x.rowMajor())
}

// Attention is torch.nn.functional.scaled_dot_product_attention. All its fields are optional.
type Attention struct {
	Mask   Value // scores to add, or a bool that is true where a query may see a key
	Causal bool
	Scale  float64
}

// Apply takes q of the shape [..., queries, n], k of [..., keys, n] and v of [..., keys, m].
func (a Attention) Apply(q, k, v Value) Value {
	keys := k.Size(-2)
	q.b.expect(q.Size(-1).Equal(k.Size(-1)), "attention: the queries %v do not fit the keys %v", q, k)
	q.b.expect(equal(k.resized(-1), v.resized(-1)), "attention: the keys %v do not fit the values %v", k, v)
	q.expands("the keys", k, k.resized(-2, q.Size(-2)), q.Shape)
	if a.Mask.Value != nil {
		q.b.expect(!a.Causal, "attention: it is causal, and so cannot also have the mask %v", a.Mask)
		q.b.expect(a.Mask.DType == tensor.Bool || a.Mask.DType == q.DType, "attention: the mask %v is neither bool nor %v", a.Mask, q.DType)
		q.expands("the mask", a.Mask, a.Mask.Shape, q.resized(-1, keys))
	}
	var scale any
	if a.Scale != 0 {
		scale = a.Scale
	}
	q.floats("attention", k, v)
	return q.b.Op("scaled_dot_product_attention", q.DType, q.resized(-1, v.Size(-1)), q, k, v, a.Mask, 0.0, a.Causal, scale)
}

// expands expects a shape that comes from y to broadcast to one that comes from the queries.
func (x Value) expands(what string, y Value, from, to []*sym.Expr) {
	shape, ok := broadcast(from, to)
	x.b.expect(ok && equal(shape, to), "attention: %s %v cannot serve the queries %v", what, y, x)
}

// fits expects a weight to have the shape that x needs.
func (x Value) fits(op string, weight Value, shape ...*sym.Expr) {
	x.b.expect(equal(weight.Shape, shape), "%s: %v needs %v to have the shape %s", op, x, weight, describe(shape))
}

// vectors expects those of the weights that are given to be vectors of one size, and of x's dtype.
func (x Value) vectors(op string, size *sym.Expr, weights ...Value) {
	x.floats(op, weights...)
	for _, w := range weights {
		if w.Value != nil {
			x.fits(op, w, size)
		}
	}
}

// namedAfter gives a layer's result the layer's name, for errors and profiles.
func (x Value) namedAfter(weight Value) Value {
	if weight.Value != nil && strings.HasSuffix(weight.Name, ".weight") {
		x.Name = strings.TrimSuffix(weight.Name, ".weight")
		x.b.body.Nodes[len(x.b.body.Nodes)-1].Name = x.Name
	}
	return x
}
