// Package method chooses how our kernels compute a layer, and in what format it keeps its weights.
package method

import (
	"math/bits"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The ways in which our kernels convolve.
const (
	Direct     = "direct"
	Depthwise  = "depthwise"
	Transposed = "transposed"
	Winograd2  = "winograd2"
	Winograd4  = "winograd4"
)

// Convolution describes a layer. Each pair is down, then across.
type Convolution struct {
	Weights          [4]int64 // their shape, as PyTorch has it
	Stride, Dilation [2]int64
	Groups           int64
	Transposed       bool
	// The size of the result. Each is 0 if it is not known at load.
	Batch int64
	Image [2]int64
}

// Choose returns a method and its format, which has the precision asked for only where that is faster.
// The method is "" for a layer that is better left to libtorch.
func (c *Convolution) Choose(asked tensor.Precision) (string, tensor.Format) {
	outputs, inputs, taps := c.Weights[0], c.Weights[1], float64(c.Weights[2]*c.Weights[3])
	strides := float64(c.Stride[0] * c.Stride[1])
	// The narrow layers at the start of a network cause nearly all of its error in 8 bits, and gain least.
	const widestExactLayer = 64
	if asked == tensor.InInt8 && inputs <= widestExactLayer {
		asked = tensor.AsExported
	}
	switch {
	case c.Transposed:
		if c.Groups > 1 || c.Dilation != [2]int64{1, 1} || c.Weights[2] < c.Stride[0] || c.Weights[3] < c.Stride[1] {
			return "", tensor.Float32Weights
		}
		return Transposed, reduce(asked, outputs, float64(inputs)*taps/strides, 1)
	case c.Groups > 1:
		return grouped(inputs, outputs/c.Groups), tensor.Float32Weights
	}
	how, work := c.winograd()
	if format := reduce(asked, inputs, float64(outputs)*taps/strides, work); format != tensor.Float32Weights {
		return Direct, format
	}
	return how, tensor.Float32Weights
}

// grouped chooses by the channels of one group.
func grouped(inputs, outputs int64) string {
	const fewestOutputs = 4
	switch {
	case inputs == outputs && bits.OnesCount64(uint64(inputs)) == 1 && inputs <= native.FewestLanes():
		return Depthwise
	case outputs >= fewestOutputs:
		return Direct
	}
	return ""
}

// winograd returns the fastest float32 method, and the time that it takes beside the direct one.
// With few channels, Winograd's transforms outweigh the products that they save. Its weights are
// 16/9 or 4 times the size, so a layer with few tiles would spend its time waiting for them.
func (c *Convolution) winograd() (string, float64) {
	const fewestChannels, largestCachedLayer = 16, 128 * 128
	outputs, inputs := c.Weights[0], c.Weights[1]
	one := [2]int64{1, 1}
	if c.Weights[2] != 3 || c.Weights[3] != 3 || c.Stride != one || c.Dilation != one || min(outputs, inputs) < fewestChannels {
		return Direct, 1
	}
	tiles := func(side int64) int64 {
		return max(c.Batch, 1) * ((c.Image[0] + side - 1) / side) * ((c.Image[1] + side - 1) / side)
	}
	switch unknown := tiles(1) == 0; {
	case tiles(4) >= 25 || unknown && outputs*inputs <= largestCachedLayer:
		return Winograd4, 0.36
	case tiles(2) >= 16 || unknown:
		return Winograd2, 0.6
	}
	return Direct, 1
}

// int8Speed is how many times as fast as float32 each instruction set multiplies 8-bit levels.
// All but AVX2's figures come from counting instructions.
var int8Speed = map[string]float64{
	"avx2": 1.6, "avx2vnni": 3.5, "avx512": 1.3, "avx512vnni": 3.5, "neon": 0.7, "neondot": 3.5, "neoni8mm": 6,
}

// reduce returns a precision's format if it beats a float32 method that takes `work` of the direct one's time.
// Each of the inputs is converted once, and then multiplied `uses` times.
func reduce(asked tensor.Precision, inputs int64, uses, work float64) tensor.Format {
	const conversion = 16 // A conversion takes as long as so many multiplications.
	switch asked {
	case tensor.InBFloat16:
		if work > 0.5 {
			return tensor.BFloat16Weights
		}
	case tensor.InInt8:
		if inputs >= fewestRounded && uses/int8Speed[native.KernelsFor(asked)]+conversion < work*uses {
			return tensor.Int8Weights
		}
	}
	return tensor.Float32Weights
}
