package kernels

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

const (
	heads, keyHeads, features = 4, 2, 40
	width, keyWidth           = heads * features, keyHeads * features
	pageTokens                = 64
)

// How far a result may be from its definition. Values are under 1.
var pageErrors = map[tensor.PageType]float64{
	// Scores stay under 16, where a float32 has steps of 1e-6. A share has its score's error.
	tensor.Float32Pages: float32Error,
	// Each share is off by up to 0.18% either way, and by half a level of 8,191. So is a value, of 4,095.
	tensor.Int16Pages: 5e-3,
	// Each of a page's 64 shares is off by up to half a level of 127. At random, that sums to 0.011 of the largest.
	tensor.Int8Pages: 5e-2,
}

const float32Error = 1e-5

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
	table    [][]float32
	relative *relative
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
		"all of the four": {build.TextAttention{Scale: 1, SoftCap: 1.5, Window: 100}, table, nil},
	}
}

func (s scoring) in(b *build.Builder) build.TextAttention {
	a := s.TextAttention
	a.Heads = heads
	if s.table != nil {
		a.ByDistance = b.Constant("table", slices.Concat(s.table...), len(s.table), len(s.table[0]))
	}
	if s.relative != nil {
		a.Relative = s.relative.in(b)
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
	q, k := x.q[query*width+head*features:][:features], x.k[key*keyWidth+head*keyHeads/heads*features:]
	for i, n := range q {
		score += float64(n) * float64(k[i])
	}
	score *= cmp.Or(s.Scale, 1/math.Sqrt(features))
	if s.SoftCap > 0 {
		score = s.SoftCap * math.Tanh(score/s.SoftCap)
	}
	if s.table != nil {
		row := s.table[head%len(s.table)]
		score += float64(row[min(max(len(row)/2+distance, 0), len(row)-1)])
	}
	if s.relative != nil {
		score += s.relative.score(head, distance, q, k)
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

func (s scoring) dense(t *testing.T, pages tensor.PageType, texts ...text) []float32 {
	var all text
	var lengths, sourceLengths []int
	for _, x := range texts {
		all = text{append(all.q, x.q...), append(all.k, x.k...), append(all.v, x.v...), append(all.mask, x.mask...)}
		lengths, sourceLengths = append(lengths, x.tokens()), append(sourceLengths, len(x.mask))
	}
	c := newCall(t)
	q, k, v := c.rows(all.q, width), c.rows(all.k, keyWidth), c.rows(all.v, keyWidth)
	c.named = map[string]any{"pages": pages.Values}
	sources := build.Texts{IDs: k, Lengths: c.ints(sourceLengths), Mask: c.ints(all.mask)}
	return c.result(s.in(c.Builder).Across(q, k, v, build.Texts{IDs: q, Lengths: c.ints(lengths)}, sources))
}

// paged gives some texts to a second layer in steps, with slices of random sizes up to longest. The pages
// start full of NaN. It returns the results, text by text.
func (s scoring) paged(t *testing.T, pageType tensor.PageType, longest int, texts ...text) []float32 {
	r, owner := rand.New(rand.NewPCG(2, 2)), newCall(t).m
	layerBytes, err := native.PageLayerBytes(pageType, keyHeads, features)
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
				page := ndarray.FromSlice(owner, make([]float32, 2*layerBytes/pageType.Values.Size())).To(ndarray.DType(pageType.Values.String()))
				copy((*core.Array)(page).Bytes(), bytes.Repeat([]byte{0xff}, 2*layerBytes))
				pages[i] = append(pages[i], page)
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
	all, positions := scorings(), randomRelative(rand.New(rand.NewPCG(3, 3)))
	all["relative positions"] = scoring{relative: positions}
	all["relative positions and a window"] = scoring{TextAttention: build.TextAttention{Window: 65}, relative: positions}
	for name, s := range all {
		for _, s.Causal = range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", causal ", s.Causal), func(t *testing.T) {
				want := s.reference(texts...)
				for pages, tolerance := range pageErrors {
					got := s.dense(t, pages, texts...)
					requireNear(t, want, got, tolerance)
					assert.Equal(t, got[531*width:661*width], s.dense(t, pages, masked), "a text's neighbours changed its result")
				}
			})
		}
	}
}

func TestDenseAttentionNeedsNoKernels(t *testing.T) {
	if testenv.ChildWithCapability(t, "default") {
		TestDenseAttentionMatchesItsDefinition(t)
	}
}

func TestOnlyLongTextsAreRounded(t *testing.T) {
	needKernels(t)
	short, long := randomText(1, 47, 47), randomText(2, 48, 48)
	for _, pages := range []tensor.PageType{tensor.Int16Pages, tensor.Int8Pages} {
		assert.Equal(t, scoring{}.dense(t, tensor.Float32Pages, short), scoring{}.dense(t, pages, short))
		assert.NotEqual(t, scoring{}.dense(t, tensor.Float32Pages, long), scoring{}.dense(t, pages, long))
	}
}

func TestPaddingDoesNotMakeATextLong(t *testing.T) {
	needKernels(t)
	const seen = 7
	padded := randomText(1, 64, 64)
	clear(padded.mask[seen:])
	alone := text{padded.q[:seen*width], padded.k[:seen*keyWidth], padded.v[:seen*keyWidth], padded.mask[:seen]}
	for pages := range pageErrors {
		requireNear(t, scoring{}.dense(t, pages, alone), scoring{}.dense(t, pages, padded)[:seen*width], 0)
	}
}

func TestHiddenTokensLeaveNoMarkOnTheRounding(t *testing.T) {
	needKernels(t)
	const seen = 100
	for _, causal := range []bool{false, true} {
		s, x, changed := scoring{TextAttention: build.TextAttention{Causal: causal}}, randomText(1, 150, 150), randomText(1, 150, 150)
		for _, hidden := range [][]float32{changed.q[seen*width:], changed.k[seen*keyWidth:], changed.v[seen*keyWidth:]} {
			for i := range hidden {
				hidden[i] = 1e6 * (hidden[i] + 1)
			}
		}
		if !causal {
			clear(x.mask[seen:])
			clear(changed.mask[seen:])
		}
		for pages := range pageErrors {
			requireNear(t, s.dense(t, pages, x)[:seen*width], s.dense(t, pages, changed)[:seen*width], 0)
		}
	}
}

func TestANumberThatIsNotFiniteSpoilsJustTheQueriesThatSeeIt(t *testing.T) {
	needKernels(t)
	const bad = 70
	s := scoring{TextAttention: build.TextAttention{Causal: true}}
	for _, number := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, name := range []string{"query", "key", "value"} {
			x, last := randomText(1, 100, 100), 99
			switch name {
			case "query":
				x.q[bad*width+1], last = float32(number), bad
			case "key":
				x.k[bad*keyWidth+1] = float32(number)
			case "value":
				x.v[bad*keyWidth+1] = float32(number)
			}
			for _, pages := range []tensor.PageType{tensor.Int16Pages, tensor.Int8Pages} {
				for _, got := range [][]float32{s.dense(t, pages, x), s.paged(t, pages, 40, x)} {
					for token := range x.tokens() {
						require.Equal(t, token >= bad && token <= last, math.IsNaN(float64(got[token*width+1])), "token %d, for a %s of %v", token, name, number)
						require.False(t, math.IsNaN(float64(got[(token+1)*width-1])), "another head of token %d", token)
					}
				}
			}
		}
	}
}

// Every score gains the same from what the keys have in common, so the right answer stays the same.
// With keys of 8 bits, the rest would be about one level.
func TestKeysMayHaveMuchInCommon(t *testing.T) {
	needKernels(t)
	s, x := scoring{TextAttention: build.TextAttention{Causal: true}}, randomText(1, 150, 150)
	for i := 0; i < len(x.k); i += features {
		x.k[i] = 0
	}
	want := s.reference(x)
	for i := 0; i < len(x.k); i += features {
		x.k[i] = 100
	}
	requireNear(t, want, s.paged(t, tensor.Int16Pages, 100, x), pageErrors[tensor.Int16Pages])
}

// The first key takes half of the attention, and each of the others under a thousandth. With one
// scale for a row's shares, they would all round to 0.
func TestSmallSharesCountBesideASink(t *testing.T) {
	needKernels(t)
	const keys = 1500
	s, x := scoring{TextAttention: build.TextAttention{Scale: 1}}, randomText(1, 48, keys)
	clear(x.k)
	for i := range x.q {
		x.q[i] = 1
	}
	for i := range x.v {
		x.v[i] = 1
	}
	for i := range keyWidth {
		x.k[i], x.v[i] = float32(math.Log(keys)/features), 0
	}
	requireNear(t, s.reference(x), s.dense(t, tensor.Int8Pages, x), pageErrors[tensor.Int16Pages])
}

func TestPagedAttentionMatchesItsDefinitionHoweverItIsSliced(t *testing.T) {
	needKernels(t)
	texts := []text{randomText(1, 400, 400), randomText(2, 70, 70)}
	for name, s := range scorings() {
		s.Causal = true
		t.Run(name, func(t *testing.T) {
			want := s.reference(texts...)
			for pages, tolerance := range pageErrors {
				got := s.paged(t, pages, 200, texts...)
				requireNear(t, want, got, tolerance)
				requireNear(t, got, slices.Concat(s.paged(t, pages, 6, texts[0]), s.paged(t, pages, 1, texts[1])), 0)
			}
		})
	}
}

// Each change is by powers of 2 that cancel, so the right answer stays the same.
func TestPagesOfIntegersHoldNumbersOfAnySize(t *testing.T) {
	needKernels(t)
	s := scoring{TextAttention: build.TextAttention{Causal: true}}
	want := s.reference(randomText(1, 150, 150))
	for _, change := range []struct{ key, value int }{{20, 0}, {0, 20}, {-30, 0}, {0, -30}, {90, 120}, {-90, -90}} {
		t.Run(fmt.Sprint(change), func(t *testing.T) {
			scale := func(numbers []float32, exponent int) []float32 {
				for i := range numbers {
					numbers[i] = float32(math.Ldexp(float64(numbers[i]), exponent))
				}
				return numbers
			}
			x := randomText(1, 150, 150)
			x.q, x.k, x.v = scale(x.q, -change.key), scale(x.k, change.key), scale(x.v, change.value)
			for _, pages := range []tensor.PageType{tensor.Int16Pages, tensor.Int8Pages} {
				got := scale(s.paged(t, pages, 100, x), -change.value)
				requireNear(t, want, got, pageErrors[pages])
				requireNear(t, got, scale(s.paged(t, pages, 3, x), -change.value), 0)
			}
		})
	}
}

func TestAPageTakesItsNumbersAndTheirScales(t *testing.T) {
	needKernels(t)
	for pages, tokenBytes := range map[tensor.PageType]int{tensor.Float32Pages: 64 * 8, tensor.Int16Pages: 64*4 + 8, tensor.Int8Pages: 64*3 + 8} {
		size, err := native.PageLayerBytes(pages, 3, 64)
		require.NoError(t, err)
		assert.Equal(t, 3*pageTokens*tokenBytes, size)
	}
}

func TestAStepWithTheWrongPagesIsRefused(t *testing.T) {
	needKernels(t)
	layerBytes, err := native.PageLayerBytes(tensor.Float32Pages, keyHeads, features)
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
