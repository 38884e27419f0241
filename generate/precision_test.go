package generate_test

import (
	"cmp"
	"math"
	"math/bits"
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

var fiveBitSizes = []float64{3, 8, 13, 18, 24, 29, 35, 41, 47, 54, 61, 70, 79, 90, 105, 127}

// rotation returns an element of the matrix that rotates rows of a length.
func rotation(length, to, from int) float64 {
	first, size := 0, 256
	for ; first+size <= from || first+size > length; first += size {
		if first+size > length {
			first, size = first-size/2, size/2
		}
	}
	if to < first || to >= first+size {
		return 0
	}
	signs := []uint64{0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0, 0x082efa98ec4e6c89}
	to, from = to-first, from-first
	flips := bits.OnesCount(uint(to&from)) + int(signs[from/64]>>(from%64)&1)
	return float64(1-flips%2*2) / math.Sqrt(float64(size))
}

// roundToFiveBits is the format rotated5, in plain arithmetic.
func roundToFiveBits(row []float32) {
	rotated := make([]float64, (len(row)+31)/32*32)
	var fourth, peak float64
	for i := range rotated {
		for j, weight := range row {
			rotated[i] += rotation(len(rotated), i, j) * float64(weight)
		}
		fourth, peak = fourth+math.Pow(rotated[i], 4)/float64(len(rotated)), max(peak, math.Abs(rotated[i]))
	}
	scale := max(math.Pow(fourth/3, 0.25)/39, peak/(1.25*127))
	clear(row)
	for i, x := range rotated {
		level := math.Round(math.Abs(x) / scale)
		size := slices.MinFunc(fiveBitSizes, func(a, b float64) int { return cmp.Compare(math.Abs(a-level), math.Abs(b-level)) })
		if x < 0 && level > 0 {
			size = -size
		}
		for j := range row {
			row[j] += float32(rotation(len(rotated), i, j) * size * scale)
		}
	}
}

var (
	table      = regexp.MustCompile(`embed_tokens|\bw[tp]e\b`)
	transposed = regexp.MustCompile(`\.c_(attn|proj|fc)\.`)
)

// inFiveBits copies a checkpoint, with the weights of its linear layers rounded and widened again.
func inFiveBits(t *testing.T, name string) string {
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
				roundToFiveBits(row)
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
				want, most = scores(inFiveBits(t, name), model.AsExported), eightBits
				require.Greater(t, meanGap(a.LogProbs, want), most, "%s cannot tell whether its weights were rounded", name)
			}
			gap := meanGap(want, scores(fixture(name), precision))
			t.Logf("%s in %q: %.5f, and the reference is %.5f from float32", name, precision, gap, meanGap(a.LogProbs, want))
			assert.GreaterOrEqual(t, gap, least, "%s in %q", name, precision)
			assert.Less(t, gap, most, "%s in %q", name, precision)
		}
	}
}
