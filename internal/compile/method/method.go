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
	Unfolded   = "unfolded"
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
	Depth int // how many convolutions come before it
}

// mostReducedInputs is the kernels' bound on the channels that they convert.
const mostReducedInputs = 8192

// Choose returns a method and its format, which has the precision asked for only where that is faster.
// The method is "" for a layer that is better left to libtorch.
func (c *Convolution) Choose(asked tensor.Precision) (string, tensor.Format) {
	how, work := c.exactMethod()
	if how == "" || how == Depthwise { // Channels that are never summed cannot share a scale.
		return how, tensor.Float32Weights
	}
	inputs, _ := c.channels()
	switch {
	case inputs*c.Groups > mostReducedInputs:
	case asked == tensor.InBFloat16 && how == Winograd2:
		return Direct, tensor.BFloat16Weights
	case asked == tensor.InBFloat16 && how != Winograd4 && c.fillsWords():
		return how, tensor.BFloat16Weights
	case asked == tensor.InInt8:
		best := c.fastestInIntegers(way{how, tensor.Float32Weights, work}, integerCPUs[native.KernelsFor(asked)])
		return best.how, best.format
	}
	return how, tensor.Float32Weights
}

// TakesLevels reports whether the layer should multiply the 8-bit levels that a quantised program gives it.
func (c *Convolution) TakesLevels() bool {
	inputs, _ := c.channels()
	return !c.Transposed && inputs*c.Groups <= mostReducedInputs && c.fillsWords()
}

// channels returns those of one group.
func (c *Convolution) channels() (inputs, outputs int64) {
	if c.Transposed {
		return c.Weights[0] / c.Groups, c.Weights[1]
	}
	return c.Weights[1], c.Weights[0] / c.Groups
}

// fillsWords reports whether the channels can be narrowed as they lie, and the groups are wide enough to gain.
func (c *Convolution) fillsWords() bool {
	const fewest, widestWord = 16, 8
	inputs, outputs := c.channels()
	return c.Groups == 1 || min(inputs, outputs) >= fewest && inputs%widestWord == 0
}

// exactMethod returns the fastest float32 method, and the time that it takes beside the direct one.
func (c *Convolution) exactMethod() (string, float64) {
	const fewestOutputs = 4 // in a group
	inputs, outputs := c.channels()
	switch {
	case c.Transposed:
		if c.Groups > 1 || c.Dilation != [2]int64{1, 1} || c.Weights[2] < c.Stride[0] || c.Weights[3] < c.Stride[1] {
			return "", 1
		}
		return Transposed, 1
	case c.Groups == 1:
		return c.winograd()
	case inputs == outputs && bits.OnesCount64(uint64(inputs)) == 1 && inputs <= native.FewestLanes():
		return Depthwise, 1
	case outputs >= fewestOutputs:
		return Direct, 1
	}
	return "", 1
}

// winograd is exactMethod for one group. With few channels, Winograd's transforms outweigh the products that
// they save. Its weights are 16/9 or 4 times the size, so a layer with few tiles would spend its time waiting for them.
func (c *Convolution) winograd() (string, float64) {
	const fewestChannels, largestCachedLayer = 16, 128 * 128
	inputs, outputs := c.channels()
	one := [2]int64{1, 1}
	if c.Weights[2] != 3 || c.Weights[3] != 3 || c.Stride != one || c.Dilation != one || min(outputs, inputs) < fewestChannels {
		return Direct, 1
	}
	tiles := func(side int64) int64 {
		return max(c.Batch, 1) * ((c.Image[0] + side - 1) / side) * ((c.Image[1] + side - 1) / side)
	}
	transforms := 1/float64(inputs) + 1/float64(outputs)
	switch unknown := tiles(1) == 0; {
	case tiles(4) >= 25 || unknown && outputs*inputs <= largestCachedLayer:
		return Winograd4, 0.32 + 5*transforms
	case tiles(2) >= 16 || unknown:
		return Winograd2, 0.6 + 3*transforms
	}
	return Direct, 1
}

// Chains reports whether a layer should take another's result a few lines at a time. That pays on either side of
// a depthwise layer, which mostly waits for memory. `floats` is the size of one such image, or 0 if it is not known.
func Chains(first, next string, floats int64) bool {
	const cachedFloats = 1 << 17
	suits := first == Direct && next == Depthwise || first == Depthwise && next == Direct
	return suits && (floats == 0 || floats > cachedFloats)
}
