package kernels

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

const (
	heads, keyHeads, features = 4, 2, 24
	width, keyWidth           = heads * features, keyHeads * features
	pageTokens                = 64

	// Scores stay under 16, where a float32 has steps of 1e-6. A share has its score's error, and values are under 1.
	float32Error = 1e-5
	// In float16, each key is off by up to 2^-11 of itself, and so is each value.
	float16Error = 5e-3
)

// text has a row of queries for each of its tokens, and of keys and values for each of its source's.
type text struct {
	q, k, v []float32
	mask    []int
}

func randomText(seed uint64, queries, keys int) text {
	r := rand.New(rand.NewPCG(seed, 0))
	return text{uniform(r, queries*width), uniform(r, keys*keyWidth), uniform(r, keys*keyWidth), slices.Repeat([]int{1}, keys)}
}

func (x text) tokens() int { return len(x.q) / width }

type scoring struct {
	build.TextAttention
	table [][]float32
}

func scorings() map[string]scoring {
	r := rand.New(rand.NewPCG(1, 1))
	table := slices.Collect(slices.Chunk(uniform(r, heads*41), 41))
	return map[string]scoring{
		"plain":           {},
		"scale":           {TextAttention: build.TextAttention{Scale: 0.9}},
		"soft cap":        {TextAttention: build.TextAttention{Scale: 3, SoftCap: 2}},
		"window of 1":     {TextAttention: build.TextAttention{Window: 1}},
		"window of 65":    {TextAttention: build.TextAttention{Window: 65}},
		"window of 300":   {TextAttention: build.TextAttention{Window: 300}},
		"huge window":     {TextAttention: build.TextAttention{Window: math.MaxInt}},
		"table for all":   {table: table[:1]},
		"table for each":  {table: table},
		"all of the four": {build.TextAttention{Scale: 1, SoftCap: 1.5, Window: 100}, table},
	}
}

func (s scoring) in(b *build.Builder) build.TextAttention {
	a := s.TextAttention
	a.Heads = heads
	if s.table != nil {
		a.ByDistance = b.Constant("table", slices.Concat(s.table...), len(s.table), len(s.table[0]))
	}
	return a
}

// share is the power of one score, straight from the definition.
func (s scoring) share(x text, head, query, key int) float64 {
	distance := key - query
	if x.mask[key] == 0 || s.Causal && distance > 0 || s.Window > 0 && max(distance, -distance) >= s.Window {
		return 0
	}
	var score float64
	for i, n := range x.q[query*width+head*features:][:features] {
		score += float64(n) * float64(x.k[key*keyWidth+head*keyHeads/heads*features+i])
	}
	score *= cmp.Or(s.Scale, 1/math.Sqrt(features))
	if s.SoftCap > 0 {
		score = s.SoftCap * math.Tanh(score/s.SoftCap)
	}
	if s.table != nil {
		row := s.table[head%len(s.table)]
		score += float64(row[min(max(len(row)/2+distance, 0), len(row)-1)])
	}
	return math.Exp(score)
}

func (s scoring) reference(texts ...text) (out []float32) {
	for _, x := range texts {
		for row := range x.tokens() * heads {
			head := row % heads
			var mixed [features]float64
			var sum float64
			for key := range x.mask {
				share := s.share(x, head, row/heads, key)
				sum += share
				for i, n := range x.v[key*keyWidth+head*keyHeads/heads*features:][:features] {
					mixed[i] += share * float64(n)
				}
			}
			for _, n := range mixed {
				out = append(out, float32(n/cmp.Or(sum, 1)))
			}
		}
	}
	return out
}

func (s scoring) dense(t *testing.T, texts ...text) []float32 {
	var all text
	var lengths, sourceLengths []int
	for _, x := range texts {
		all = text{append(all.q, x.q...), append(all.k, x.k...), append(all.v, x.v...), append(all.mask, x.mask...)}
		lengths, sourceLengths = append(lengths, x.tokens()), append(sourceLengths, len(x.mask))
	}
	c := newCall(t)
	q, k, v := c.rows(all.q, width), c.rows(all.k, keyWidth), c.rows(all.v, keyWidth)
	sources := build.Texts{IDs: k, Lengths: c.ints(sourceLengths), Mask: c.ints(all.mask)}
	return c.result(s.in(c.Builder).Across(q, k, v, build.Texts{IDs: q, Lengths: c.ints(lengths)}, sources))
}

// paged gives some texts to a second layer in steps, with slices of random sizes up to longest. The pages
// start full of NaN. It returns the results, text by text.
func (s scoring) paged(t *testing.T, dtype tensor.DType, longest int, texts ...text) []float32 {
	r, owner := rand.New(rand.NewPCG(2, 2)), newCall(t).m
	layerBytes, err := native.PageLayerBytes(dtype, keyHeads, features)
	require.NoError(t, err)
	pages, outs := make([][]*ndarray.NDArray, len(texts)), make([][]float32, len(texts))
	for {
		var all text
		var spans, owners []int
		var list []*ndarray.NDArray
		for i, x := range texts {
			start := len(outs[i]) / width
			end := min(x.tokens(), start+1+r.IntN(longest))
			if start == end {
				continue
			}
			for len(pages[i])*pageTokens < end {
				nans := slices.Repeat([]float32{float32(math.NaN())}, 2*layerBytes/dtype.Size())
				pages[i] = append(pages[i], ndarray.FromSlice(owner, nans).To(ndarray.DType(dtype.String())))
			}
			list = append(list, pages[i][max(0, start-cmp.Or(s.Window, math.MaxInt)+1)/pageTokens:]...)
			all.q = append(all.q, x.q[start*width:end*width]...)
			all.k = append(all.k, x.k[start*keyWidth:end*keyWidth]...)
			all.v = append(all.v, x.v[start*keyWidth:end*keyWidth]...)
			spans, owners = append(spans, start, end-start), append(owners, slices.Repeat([]int{i}, end-start)...)
		}
		if spans == nil {
			return slices.Concat(outs...)
		}
		for row, out := range slices.Collect(slices.Chunk(s.step(t, all, spans, list), width)) {
			outs[owners[row]] = append(outs[owners[row]], out...)
		}
	}
}

func (s scoring) step(t *testing.T, x text, spans []int, pages []*ndarray.NDArray) []float32 {
	c := newCall(t)
	a, q := s.in(c.Builder), c.rows(x.q, width)
	a.Pages, a.Layer = c.list(pages), 1
	step := &build.Step{Slices: c.ints(spans, len(spans)/2, 2)}
	return c.result(a.Apply(q, c.rows(x.k, keyWidth), c.rows(x.v, keyWidth), build.Texts{IDs: q, Step: step}))
}

func TestDenseAttentionMatchesItsDefinition(t *testing.T) {
	masked, blind := randomText(1, 130, 130), randomText(2, 3, 5)
	clear(masked.mask[:40])
	clear(masked.mask[100:110])
	clear(blind.mask)
	texts := []text{randomText(3, 530, 530), randomText(4, 1, 1), masked, blind,
		randomText(5, 7, 600), randomText(6, 200, 9), randomText(7, 4, 0), randomText(8, 0, 4)}
	for name, s := range scorings() {
		for _, s.Causal = range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", causal ", s.Causal), func(t *testing.T) {
				got := s.dense(t, texts...)
				requireNear(t, s.reference(texts...), got, float32Error)
				assert.Equal(t, got[531*width:661*width], s.dense(t, masked), "a text's neighbours changed its result")
			})
		}
	}
}

func TestDenseAttentionNeedsNoKernels(t *testing.T) {
	if testenv.ChildWithCapability(t, "default") {
		TestDenseAttentionMatchesItsDefinition(t)
	}
}

func TestPagedAttentionMatchesItsDefinitionHoweverItIsSliced(t *testing.T) {
	needKernels(t)
	texts := []text{randomText(1, 400, 400), randomText(2, 70, 70)}
	for name, s := range scorings() {
		s.Causal = true
		t.Run(name, func(t *testing.T) {
			want := s.reference(texts...)
			for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: float32Error, tensor.Float16: float16Error} {
				got := s.paged(t, dtype, 200, texts...)
				requireNear(t, want, got, tolerance)
				requireNear(t, got, slices.Concat(s.paged(t, dtype, 6, texts[0]), s.paged(t, dtype, 1, texts[1])), 0)
			}
		})
	}
}

// Each change is by powers of 2 that cancel, so the right answer stays the same.
func TestHalfPagesHoldNumbersOutsideTheRangeOfFloat16(t *testing.T) {
	needKernels(t)
	s := scoring{TextAttention: build.TextAttention{Causal: true}}
	want := s.reference(randomText(1, 150, 150))
	for _, change := range []struct{ key, value, every int }{
		{20, 0, 1}, {0, 20, 1}, {-30, 0, 1}, {0, -30, 1}, {90, 120, 1}, {-100, -100, 1},
		{24, 24, features}, {-24, -24, features}, // one feature of each head
	} {
		t.Run(fmt.Sprint(change), func(t *testing.T) {
			scale := func(numbers []float32, exponent int) []float32 {
				for i := 0; i < len(numbers); i += change.every {
					numbers[i] = float32(math.Ldexp(float64(numbers[i]), exponent))
				}
				return numbers
			}
			x := randomText(1, 150, 150)
			x.q, x.k, x.v = scale(x.q, -change.key), scale(x.k, change.key), scale(x.v, change.value)
			got := scale(s.paged(t, tensor.Float16, 100, x), -change.value)
			requireNear(t, want, got, float16Error)
			requireNear(t, got, scale(s.paged(t, tensor.Float16, 3, x), -change.value), 0)
		})
	}
}

func TestHalfPagesAreAboutHalfTheSize(t *testing.T) {
	needKernels(t)
	bytes, err := native.PageLayerBytes(tensor.Float16, 3, 64)
	require.NoError(t, err)
	assert.InEpsilon(t, 3*64*2*pageTokens*2, bytes, 0.01)
}

func TestAStepWithTheWrongPagesIsRefused(t *testing.T) {
	needKernels(t)
	layerBytes, err := native.PageLayerBytes(tensor.Float32, keyHeads, features)
	require.NoError(t, err)
	for count, want := range map[int]string{1: "need more than the 1 pages", 4: "need 2 pages, but there are 4"} {
		c, x := newCall(t), randomText(1, 1, 1)
		q, page := c.rows(x.q, width), ndarray.FromSlice(c.m, make([]float32, layerBytes/4))
		a := build.TextAttention{Heads: heads, Causal: true, Window: 64, Pages: c.list(slices.Repeat([]*ndarray.NDArray{page}, count))}
		step := &build.Step{Slices: c.ints([]int{200, 1}, 1, 2)}
		_, err := c.run(a.Apply(q, c.rows(x.k, keyWidth), c.rows(x.v, keyWidth), build.Texts{IDs: q, Step: step}))
		assert.ErrorContains(t, err, want)
	}
}

func TestARotationTurnsOnlyItsPairs(t *testing.T) {
	positions, x := []int{0, 5, 3}, randomText(1, 3, 0).q
	for _, pairs := range []int{features / 2, 5} {
		rates, want := uniform(rand.New(rand.NewPCG(1, 1)), pairs), slices.Clone(x)
		for i, head := range slices.Collect(slices.Chunk(want, features)) {
			for j, rate := range rates {
				sin, cos := math.Sincos(float64(positions[i/heads]) * float64(rate))
				a, b := float64(head[j]), float64(head[pairs+j])
				head[j], head[pairs+j] = float32(2*(a*cos-b*sin)), float32(2*(b*cos+a*sin))
			}
		}
		c := newCall(t)
		requireNear(t, want, c.result(c.Rotation(c.ints(positions), c.Constant("rates", rates, len(rates)), 2).Apply(c.rows(x, width), features)), float32Error)
	}
}
