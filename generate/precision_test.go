package generate_test

import (
	"cmp"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

var fourBitLevels = []float64{-127, -96, -74, -58, -44, -32, -20, -10, 0, 10, 21, 32, 45, 60, 78, 102}

func nearestLevel(x float64) float64 {
	return slices.MinFunc(fourBitLevels, func(a, b float64) int { return cmp.Compare(math.Abs(a-x), math.Abs(b-x)) })
}

// roundToFourBits is the format, in plain arithmetic: of some scales, the one with the least weighted error.
func roundToFourBits(block []float32) {
	peak := float64(slices.MaxFunc(block, func(a, b float32) int { return cmp.Compare(a*a, b*b) }))
	var best, scale float64
	for _, place := range []float64{-112, -119, -127, -135, -143, -152, 96, 102, 108, 115} {
		var products, squares float64
		for _, weight := range block {
			share := float64(weight) / peak
			level, importance := nearestLevel(share*place), share*share+0.1
			products, squares = products+importance*level*share, squares+importance*level*level
		}
		if gain := products * products / squares; gain > best {
			best, scale = gain, products/squares*peak
		}
	}
	scale = float64(math.Float32frombits(math.Float32bits(float32(scale))&^8191 + 4096)) // Its low bits hold something else.
	for i, weight := range block {
		block[i] = float32(nearestLevel(float64(weight)/scale) * scale)
	}
}

var (
	table      = regexp.MustCompile(`embed_tokens|\bw[tp]e\b`)
	transposed = regexp.MustCompile(`\.c_(attn|proj|fc)\.`)
)

// inFourBits copies a checkpoint, with the weights of its linear layers rounded and widened again.
func inFourBits(t *testing.T, name string) string {
	m, dir := ndtest.NewManager(t), changed(t, fixture(name), "config.json", nil)
	for _, file := range must(filepath.Glob(filepath.Join(dir, "*.safetensors"))) {
		weights := must(arrayio.Load(m, file))
		for name, weight := range weights {
			turn := func(a *ndarray.NDArray) *ndarray.NDArray {
				if transposed.MatchString(name) {
					return a.Transpose(0, 1).Contiguous()
				}
				return a
			}
			if len(weight.Shape()) != 2 || table.MatchString(name) || turn(weight).Shape()[1] < 32 {
				continue
			}
			shape, values := turn(weight).Shape(), must(ndarray.ToSlice[float32](turn(weight).To(ndarray.Float32)))
			for row := range slices.Chunk(values, shape[1]) {
				for block := range slices.Chunk(row, 32) {
					roundToFourBits(block)
				}
			}
			weights[name] = turn(ndarray.FromSlice(m, values, shape...))
		}
		require.NoError(t, arrayio.Save(file, weights))
	}
	return dir
}

func meanGap(a, b []float32) (mean float64) {
	for i := range a {
		mean += math.Abs(float64(a[i]-b[i])) / float64(len(a))
	}
	return mean
}

// Int4 multiplies as Int8 does, so beside its own rounded weights it is allowed what Int8 is allowed.
// Rounding only the keys and values to float16, with 11 bits, gives less than a tenth of that with 7 or 8.
func TestEachPrecisionRoundsAsMuchAsItSaysAndNoMore(t *testing.T) {
	const eightBits, bfloat16 = 0.1, 0.02
	for _, name := range families {
		a := records(t, fixture(name))[0].Answers[2]
		scores := func(dir string, precision model.Precision) []float32 {
			return must(open(t, dir, generate.WithPrecision(precision)).LogProbs(t.Context(), a.whole()))
		}
		for _, precision := range precisions() {
			want, least, most := a.LogProbs, 0.0, 1e-4
			switch precision {
			case model.BFloat16:
				least, most = bfloat16/20, bfloat16
			case model.Int8:
				least, most = eightBits/20, eightBits
			case model.Int4:
				want, most = scores(inFourBits(t, name), model.AsExported), eightBits
				require.Greater(t, meanGap(a.LogProbs, want), most, "%s cannot tell whether its weights were rounded", name)
			}
			gap := meanGap(want, scores(fixture(name), precision))
			t.Logf("%s in %q: %.5f, and the reference is %.5f from float32", name, precision, gap, meanGap(a.LogProbs, want))
			assert.GreaterOrEqual(t, gap, least, "%s in %q", name, precision)
			assert.Less(t, gap, most, "%s in %q", name, precision)
		}
	}
}
