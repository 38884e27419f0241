// Package method chooses how our kernels compute a layer, and at what precision.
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

// Choose returns a method and its precision, which is the one asked for only where that is faster.
// The method is "" for a layer that is better left to libtorch.
func (c *Convolution) Choose(asked tensor.Precision) (string, tensor.Precision) {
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
			return "", tensor.AsExported
		}
		return Transposed, reduce(asked, outputs, float64(inputs)*taps/strides, 1)
	case c.Groups > 1:
		return grouped(inputs, outputs/c.Groups), tensor.AsExported
	}
	how, work := c.winograd()
	if precision := reduce(asked, inputs, float64(outputs)*taps/strides, work); precision != tensor.AsExported {
		return Direct, precision
	}
	return how, tensor.AsExported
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

// group is how many 8-bit or 4-bit values share a scale.
const group = 32

// Linear returns the precision for a linear layer: the one asked for, if that is faster, or for int4 smaller.
func Linear(outputs, inputs int64, asked tensor.Precision) tensor.Precision {
	if asked == tensor.InInt4 && min(outputs, inputs) >= group {
		return asked
	}
	return reduce(asked, inputs, float64(outputs), 1)
}

// Narrow returns the precision for a layer that waits for its weights, or for a table, which may also
// be such a layer. It is the smallest that is as exact as was asked. `saved` is the weights' dtype in their file.
func Narrow(inputs int64, isTable bool, saved tensor.DType, asked tensor.Precision) tensor.Precision {
	switch {
	case asked == tensor.InInt4 && inputs >= group && !isTable: // A table in 4 bits costs as much accuracy as many layers.
		return asked
	case (asked == tensor.InInt8 || asked == tensor.InInt4) && inputs >= group:
		return tensor.Blocks8
	case asked == tensor.InBFloat16 && !isTable:
		return asked
	case saved == tensor.BFloat16:
		return tensor.HalvesBFloat16
	case saved == tensor.Float16:
		return tensor.HalvesFloat16
	}
	return tensor.AsExported
}

// int8Speed is how many times as fast as float32 each instruction set multiplies 8-bit groups.
// Arm's figures are not measured: they come from counting instructions.
var int8Speed = map[string]float64{"avx2": 1.6, "avx512": 1.1, "avx512vnni": 2.4, "neon": 0.9, "neondot": 2.4}

// reduce returns a precision if it beats a float32 method that takes `work` of the direct one's time.
// Each of the inputs is converted once, and then multiplied `uses` times.
func reduce(asked tensor.Precision, inputs int64, uses, work float64) tensor.Precision {
	const conversion = 16 // A conversion takes as long as so many multiplications.
	switch asked {
	case tensor.InBFloat16:
		if work > 0.5 {
			return asked
		}
	case tensor.InInt8:
		// Fewer inputs than a group are often raw features, of very different scales.
		padding := float64((inputs+group-1)/group*group) / float64(inputs)
		if inputs >= group && padding*(uses/int8Speed[native.KernelsFor(asked)]+conversion) < work*uses {
			return asked
		}
	}
	return tensor.AsExported
}
