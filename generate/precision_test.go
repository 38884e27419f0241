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

func rootMeanSquare(values []float64) (sum float64) {
	for _, x := range values {
		sum += x * x / float64(len(values))
	}
	return math.Sqrt(sum)
}

// growth returns how much a balance enlarges the weights of each input of a matrix that is small enough to be surveyed whole.
func growth(weights []float32, inputs int) []float64 {
	const most = 8
	deviations, peaks, outputs := make([]float64, inputs), make([]float64, inputs), len(weights)/inputs
	for i := range inputs {
		var mean float64
		for row := range slices.Chunk(weights, inputs) {
			mean += float64(row[i]) / float64(outputs)
		}
		var apart []float64
		for row := range slices.Chunk(weights, inputs) {
			apart = append(apart, math.Abs(float64(row[i])-mean))
		}
		deviations[i], peaks[i] = rootMeanSquare(apart), slices.Max(apart)
	}
	usualDeviation := rootMeanSquare(deviations)
	for i := range inputs {
		deviations[i] = max(deviations[i], usualDeviation/most)
		peaks[i] /= deviations[i]
	}
	usualPeak, factors := rootMeanSquare(peaks), make([]float64, inputs)
	for i := range inputs {
		factors[i] = max(usualDeviation/deviations[i], 1) * min(max(peaks[i]/usualPeak, 1), most)
	}
	return factors
}

// roundToFiveBits is the format rotated5, in plain arithmetic.
func roundToFiveBits(row []float32, growth []float64) {
	rotated := make([]float64, (len(row)+31)/32*32)
	var fourth, peak float64
	for i := range rotated {
		for j, weight := range row {
			rotated[i] += rotation(len(rotated), i, j) * float64(weight) * growth[j]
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
			row[j] += float32(rotation(len(rotated), i, j) * size * scale / growth[j])
		}
	}
}

var (
	table      = regexp.MustCompile(`embed_tokens|\bw[tp]e\b`)
	transposed = regexp.MustCompile(`\.c_(attn|proj|fc)\.`)
	// Layers that read one input have names that differ only in this.
	sibling = regexp.MustCompile(`\b([qkv]|gate|up)_proj|\bin_proj_(qkv|z)|\bw[13]\b`)
)

// inFiveBits copies a checkpoint, with the weights of its linear layers rounded and widened again.
func inFiveBits(t *testing.T, name string) string {
	m, dir := ndtest.NewManager(t), changed(t, fixture(name), "config.json", nil)
	turned := func(name string, a *ndarray.NDArray) *ndarray.NDArray {
		if transposed.MatchString(name) {
			return a.Transpose(0, 1).Contiguous()
		}
		return a
	}
	files, layers, growths := map[string]map[string]*ndarray.NDArray{}, map[string][]float32{}, map[string][]float64{}
	for _, file := range must(filepath.Glob(filepath.Join(dir, "*.safetensors"))) {
		files[file] = must(arrayio.Load(m, file))
		for name, weight := range files[file] {
			if len(weight.Shape()) != 2 || table.MatchString(name) || slices.Min(weight.Shape()) < 32 {
				continue
			}
			layers[name] = must(ndarray.ToSlice[float32](turned(name, weight).To(ndarray.Float32)))
			input, own := sibling.ReplaceAllString(name, ""), growth(layers[name], turned(name, weight).Shape()[1])
			for i, factor := range growths[input] {
				own[i] = max(own[i], factor)
			}
			growths[input] = own
		}
	}
	for file, weights := range files {
		for name, weight := range weights {
			if layers[name] == nil {
				continue
			}
			shape := turned(name, weight).Shape()
			for row := range slices.Chunk(layers[name], shape[1]) {
				roundToFiveBits(row, growths[sibling.ReplaceAllString(name, "")])
			}
			weights[name] = turned(name, ndarray.FromSlice(m, layers[name], shape...))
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
