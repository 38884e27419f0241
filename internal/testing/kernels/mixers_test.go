package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

// mixer is a causal convolution and then a delta rule, wide enough for several panels and threads, with the inputs of one text.
type mixer struct{ x, steps, writes, weights, bias, logSpeeds, stepBiases []float32 }

const (
	mixerTokens, taps                             = 150, 4
	mixerKeyHeads, mixerHeads, depth, headColumns = 3, 6, 40, 135
	mixerValues                                   = mixerHeads * headColumns
	mixerWidth                                    = 2*mixerKeyHeads*depth + mixerValues
	tailFloats                                    = (taps - 1) * mixerWidth
)

func newMixer() mixer {
	r := rand.New(rand.NewPCG(1, 0))
	return mixer{
		uniform(r, mixerTokens*mixerWidth), uniform(r, mixerTokens*mixerHeads), uniform(r, mixerTokens*mixerHeads),
		uniform(r, taps*mixerWidth), uniform(r, mixerWidth), []float32{-5, -3, -1, 0, 2, 5}, uniform(r, mixerHeads),
	}
}

// apply takes the tokens from first up to end.
func (m mixer) apply(c *call, first, end int, texts build.Texts, carry build.Carry) build.Value {
	rows := func(all []float32, width int) build.Value { return c.rows(all[first*width:end*width], width) }
	vector := func(all []float32) build.Value { return c.input(tensor.Float32, ndarray.FromSlice(c.m, all)) }
	x := build.CausalConv{Weight: c.rows(m.weights, mixerWidth), Bias: vector(m.bias), SiLU: true, Carry: carry}.Apply(rows(m.x, mixerWidth), texts)
	carry.Offset = tailFloats
	rule := build.DeltaRule{KeyHeads: mixerKeyHeads, Depth: depth, LogSpeeds: vector(m.logSpeeds), StepBiases: vector(m.stepBiases), Carry: carry}
	return rule.Apply(x, rows(m.steps, mixerHeads), rows(m.writes, mixerHeads), texts)
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// convolved returns one token's row, in float64.
func (m mixer) convolved(token int) []float64 {
	row := make([]float64, mixerWidth)
	for i := range row {
		sum := float64(m.bias[i])
		for back := range min(taps, token+1) {
			sum += float64(m.weights[(taps-1-back)*mixerWidth+i]) * float64(m.x[(token-back)*mixerWidth+i])
		}
		row[i] = sum * logistic(sum)
	}
	return row
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func (m mixer) want() (out []float32) {
	var state [mixerValues][depth]float64
	for token := range mixerTokens {
		row := m.convolved(token)
		for i := range state {
			head, column := i/headColumns, state[i][:]
			at := head / (mixerHeads / mixerKeyHeads) * depth
			query, key := row[at:][:depth], row[mixerKeyHeads*depth+at:][:depth]
			keyLength := math.Sqrt(dot(key, key) + 1e-6)
			step := math.Log1p(math.Exp(float64(m.steps[token*mixerHeads+head] + m.stepBiases[head])))
			decay := math.Exp(-math.Exp(float64(m.logSpeeds[head])) * step)
			change := (row[mixerWidth-mixerValues+i] - decay*dot(key, column)/keyLength) * logistic(float64(m.writes[token*mixerHeads+head]))
			for j := range column {
				column[j] = column[j]*decay + key[j]/keyLength*change
			}
			out = append(out, float32(dot(query, column)/math.Sqrt((dot(query, query)+1e-6)*depth)))
		}
	}
	return out
}

// A short step takes one thread, and a long one several.
func TestAStateOfFixedSizeGivesTheSameBitsHoweverATextIsCut(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	_, err := engine.Init(engine.Config{Threads: threads.Config{IntraOp: 3, Workers: 1}})
	require.NoError(t, err)
	needKernels(t)
	m, whole := newMixer(), newCall(t)
	want := whole.result(m.apply(whole, 0, mixerTokens, build.Texts{Lengths: whole.ints([]int{mixerTokens}, 1)}, build.Carry{}))
	requireNear(t, m.want(), want, 1e-5)

	var from []*ndarray.NDArray
	first := 0
	for _, kept := range []int{1, 1, 2, 70, 1, 65, 7} { // Each step computes three more, which are taken back.
		c, count := newCall(t), kept+3
		spoiled := func() *ndarray.NDArray {
			return ndarray.FromSlice(whole.m, slices.Repeat([]float32{float32(math.NaN())}, tailFloats+depth*mixerValues))
		}
		to := []*ndarray.NDArray{spoiled(), spoiled()}
		texts := build.Texts{Step: &build.Step{Slices: c.ints([]int{first, count}, 1, 2)}}
		carry := build.Carry{Marks: c.ints([]int{kept, count}, 2), Snapshots: c.list(slices.Concat(from, to))}
		out := m.apply(c, first, first+count, texts, carry)
		for range 2 { // A step may be repeated.
			assert.True(t, slices.Equal(want[first*mixerValues:][:count*mixerValues], c.result(out)), "from token %d", first)
		}
		from, first = to[:1], first+kept
	}
}

func TestAStepWhoseSnapshotsDoNotFitIsAnError(t *testing.T) {
	needKernels(t)
	for want, step := range map[string]struct {
		before, count, snapshots, floats int
		marks                            []int
	}{
		"need more states": {1, 2, 1, tailFloats, []int{2}},
		"not in order":     {0, 2, 2, tailFloats, []int{1, 1}},
		"has no room":      {0, 2, 1, tailFloats - 1, []int{2}},
		"states do not":    {0, 2, 1, tailFloats, []int{3}},
		"texts do not fit": {0, 3, 1, tailFloats, []int{2}},
	} {
		c := newCall(t)
		texts := build.Texts{Step: &build.Step{Slices: c.ints([]int{step.before, step.count}, 1, 2)}}
		snapshots := slices.Repeat([]*ndarray.NDArray{c.m.Zeros(ndarray.Float32, step.floats)}, step.snapshots)
		_, err := c.run(newMixer().apply(c, 0, 2, texts, build.Carry{Marks: c.ints(step.marks, len(step.marks)), Snapshots: c.list(snapshots)}))
		assert.ErrorContains(t, err, want)
	}
}
