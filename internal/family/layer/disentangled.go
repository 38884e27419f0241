package layer

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Disentangled is DeBERTa's attention. The distance between two tokens has a key, which meets the query of
// the one, and a query, which meets the key of the other.
type Disentangled struct {
	Attention
	// Distances has an embedding for each bucket, and may be left out. Buckets is as [build.Relative] has it.
	Distances, Buckets Value
	// DistanceKey and DistanceQuery name the layers that project those embeddings. A term without a name is left out.
	DistanceKey, DistanceQuery string
	// Shared uses the tokens' own layers in place of those two.
	Shared bool
}

// Apply projects the distances once, at load.
func (a Disentangled) Apply(m Module, x Value) Value {
	if !a.measure(m, x) {
		return x
	}
	linear := a.In.To(a.Heads * a.Features)
	bind := func(name string) build.Linear { return linear.bind(m.At(name), Width(x)) }
	query, key := bind(a.Names.Query), bind(a.Names.Key)
	q, k, v := query.Apply(x), key.Apply(x), bind(a.Names.Value).Apply(x)

	core, terms := a.core(m), 1
	for _, name := range []string{a.DistanceKey, a.DistanceQuery} {
		if name != "" {
			terms++
		}
	}
	core.Scale = 1 / math.Sqrt(float64(a.Features*terms))
	project := func(name string, own build.Linear) Value {
		scale := core.Scale
		if name == "" {
			scale = 0
		} else if !a.Shared {
			own = bind(name)
		}
		return m.AtLoad(m.path+name, func() Value {
			return own.Apply(a.Distances).Scale(scale).Reshape(-1, a.Heads, a.Features).Transpose(0, 1).Contiguous()
		})
	}
	if a.Distances.Value != nil && terms > 1 {
		core.Relative = &build.Relative{Keys: project(a.DistanceKey, key), Queries: project(a.DistanceQuery, query), Buckets: a.Buckets}
	}
	if m.Err() != nil {
		return x
	}
	return a.out(m, x, evenForPadding(m.Texts, core.Apply(q, k, v, m.Texts), v))
}

// evenForPadding gives padding the mean of its text's values, as transformers does by hiding every key from it.
func evenForPadding(texts build.Texts, mixed, values Value) Value {
	if texts.Mask.Value == nil {
		return mixed
	}
	whole := build.Texts{IDs: texts.IDs, Lengths: texts.Lengths}
	return texts.Mask.To(tensor.Bool).Reshape(-1, 1).Choose(mixed, whole.ForEachToken(whole.Mean(values)))
}

// LogBuckets sorts distances into so many buckets on each side. The first half have one distance each, and the
// others grow by a ratio up to the furthest. With no Count, each distance up to that has its own.
type LogBuckets struct{ Count, Furthest int }

// Rows returns how many buckets there are on both sides.
func (b LogBuckets) Rows() int {
	if b.Count > 0 {
		return 2 * b.Count
	}
	return 2 * b.Furthest
}

// ByDistance returns the bucket of each distance from a query to a key, up to where they stop changing.
func (b LogBuckets) ByDistance(m Module) Value {
	const furthest = 1 << 16
	if b.Count == 1 || b.Count > 0 && b.Furthest-1 == b.Count/2 { // transformers then divides by zero.
		m.Refuse("position_buckets", b.Count)
		return Value{}
	}
	side := float64(b.Rows() / 2)
	before, after := []float32{float32(side)}, []float32(nil)
	for distance, bucket := 1, 0.0; distance <= furthest && math.Abs(bucket) < side && m.Err() == nil; distance++ {
		bucket = b.bucket(distance)
		within := func(row float64) float32 { return float32(max(0, min(row, 2*side-1))) }
		before, after = append(before, within(side+bucket)), append(after, within(side-bucket))
	}
	slices.Reverse(before)
	buckets := m.Constant("buckets", slices.Concat(before, after), len(before)+len(after))
	return m.AtLoad("buckets", func() Value { return buckets.To(tensor.Int64) })
}

// bucket rounds as PyTorch does, in float32.
func (b LogBuckets) bucket(distance int) float64 {
	exact := b.Count / 2
	if b.Count < 1 || distance <= exact {
		return float64(distance)
	}
	log := func(n int) float32 { return float32(math.Log(float64(float32(n) / float32(exact)))) }
	return math.Ceil(float64(float32(log(distance)/log(b.Furthest-1))*float32(exact-1))) + float64(exact)
}
