package layer

import (
	"cmp"
	"math"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Framing says how a graph makes frames of its input. Each is made of Field steps, and the next starts Stride later.
type Framing struct{ Field, Stride int }

// Samples adds the input of a model that reads sound through convolutions of some sizes and strides. It returns that as one channel.
func (g *Graph) Samples(sizes, strides []int) Value {
	const longestField = 1 << 20
	f := Framing{1, 1}
	for i := range min(len(sizes), len(strides)) {
		if f = (Framing{f.Field + (sizes[i]-1)*f.Stride, f.Stride * strides[i]}); max(f.Field, f.Stride) > longestField {
			g.Fail("the convolutions make a frame of more than %d samples", longestField)
			break
		}
	}
	g.Framing = f
	samples := sym.Symbol("samples")
	return g.input("input_values", tensor.Float32, false, []int{1, f.Field + 15*f.Stride}, Batch, samples).Reshape(Batch, 1, samples)
}

// Spectrogram adds the input of a model that reads one of a fixed size.
func (g *Graph) Spectrogram(bands, frames int) Value {
	g.Bands = bands
	return g.input("input_features", tensor.Float32, false, []int{1, bands, frames}, Batch, bands, frames)
}

// Conv1D is torch.nn.Conv1d.
type Conv1D struct {
	Outputs, Size, Stride, Padding, Groups int
	Biased                                 bool
	// Normed is for a weight that is stored as a direction and a length for each tap, as by weight_norm.
	Normed bool
}

// Apply takes x of the shape [batch, channels, time].
func (c Conv1D) Apply(m Module, x Value) Value {
	channels, _ := x.Size(1).Fixed()
	shape := []int{c.Outputs, int(channels) / cmp.Or(c.Groups, 1), c.Size}
	var weight Value
	if c.Normed {
		direction, lengths := m.Weight("weight_v", shape...), m.Weight("weight_g", 1, 1, c.Size)
		weight = m.merged(m.AtLoad(m.path+"weight", func() Value {
			return m.Op("_weight_norm", tensor.Float32, direction.Shape, direction, lengths, 2)
		}), shape)
	} else {
		weight = m.matrix(shape...)
	}
	return build.Conv{Weight: weight, Bias: m.bias(c.Outputs, c.Biased), Stride: []int{c.Stride}, Padding: []int{c.Padding}, Groups: c.Groups}.Apply(x)
}

// LogMel writes WhisperFeatureExtractor. Its input has the samples of some frames, with any padding. Its output has the bands of each.
func (g *Graph) LogMel(p *checkpoint.SoundProcessor) {
	const leastPower, widestRange = 1e-10, 8
	samples, frames, bins := sym.Symbol("samples"), sym.Symbol("frames"), p.Frame/2+1
	x := g.input("samples", tensor.Float32, false, nil, samples)
	x = g.Op("unfold", tensor.Float32, []*sym.Expr{frames, sym.Int(int64(p.Frame))}, x, 0, p.Frame, p.Hop).Contiguous()
	// As a product, the transform of a frame has the same bits whatever the threads and the other frames.
	transform := func(name string, wave func(float64) float64) Value {
		return build.Linear{Weight: g.Computed(name, func(i int) float32 {
			bin, tap := i/p.Frame, i%p.Frame
			turn := 2 * math.Pi / float64(p.Frame)
			return float32((0.5 - 0.5*math.Cos(turn*float64(tap))) * wave(turn*float64(bin*tap%p.Frame)))
		}, bins, p.Frame)}.Apply(x)
	}
	even, odd := transform("cosines", math.Cos), transform("sines", math.Sin)
	filters := g.Computed("filters", func(i int) float32 { return melFilter(i/bins, p.Bands, float64(i%bins*p.Rate)/float64(p.Frame)) }, p.Bands, bins)
	x = build.Linear{Weight: filters}.Apply(even.Mul(even).Add(odd.Mul(odd))).AtLeast(leastPower)
	x = g.Op("log10", x.DType, x.Shape, x)
	x = g.Op("maximum", x.DType, x.Shape, x, g.Op("max", x.DType, nil, x).Shift(-widestRange))
	g.Output("input_features", x.Shift(4).Scale(0.25).Transpose(0, 1).Contiguous())
}

// melFilter returns a frequency's weight in one of so many bands up to 8 kHz. They are triangles of equal area on Slaney's
// scale, which is linear up to 1 kHz and logarithmic above.
func melFilter(band, bands int, hertz float64) float32 {
	const knee, kneeMel = 1000, 15
	growth := math.Log(6.4) / 27
	corner := func(i int) float64 {
		mel := (kneeMel + math.Log(8000/knee)/growth) * float64(i) / float64(bands+1)
		if mel < kneeMel {
			return knee * mel / kneeMel
		}
		return knee * math.Exp(growth*(mel-kneeMel))
	}
	low, middle, high := corner(band), corner(band+1), corner(band+2)
	return float32(max(0, min((hertz-low)/(middle-low), (high-hertz)/(high-middle))) * 2 / (high - low))
}
