package method

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// way is a method and a format, with the time that they take beside the direct method in float32.
type way struct {
	how    string
	format tensor.Format
	work   float64
}

// integerCPU says how many times as fast as float32 an instruction set multiplies levels of 8 and of 16 bits.
// A speed is 0 if it is no gain.
type integerCPU struct {
	bytes, shorts float64
	sevenBits     bool // An input's bytes have only so many.
}

// The figures for AVX2's bytes and for AVX-512 with VNNI are measured. The others come from counting instructions.
var integerCPUs = map[string]integerCPU{
	"avx2":       {bytes: 1.6, shorts: 1.4, sevenBits: true},
	"avx2vnni":   {bytes: 3.7, shorts: 1.9},
	"avx512":     {bytes: 1.3, sevenBits: true},
	"avx512vnni": {bytes: 3.8, shorts: 1.95},
	"neondot":    {bytes: 3.5},
	"neoni8mm":   {bytes: 6},
}

// fastestInIntegers returns the fastest way that is accurate enough, which may be the exact one.
func (c *Convolution) fastestInIntegers(exact way, cpu integerCPU) way {
	direct, suitsWinograd := Direct, exact.how == Winograd2 || exact.how == Winograd4
	if c.Transposed {
		direct = Transposed
	}
	inputs, _ := c.channels()
	suitsWinograd = suitsWinograd && inputs <= mostRoundedTerm
	ways := []way{exact}
	if cpu.bytes > 0 && !c.isDelicate(cpu) {
		const rounding = 14
		ways = append(ways, way{direct, tensor.Pixel8, c.directWork(cpu.bytes, rounding)})
		if suitsWinograd && inputs >= fewestCoarseTerm && !cpu.sevenBits {
			ways = append(ways, way{Winograd2, tensor.Pixel8, c.winogradWork(2, cpu.bytes, rounding, 1)})
		}
	}
	if cpu.shorts > 0 {
		const rounding = 9
		ways = append(ways, way{direct, tensor.Pixel16, c.directWork(cpu.shorts, rounding)})
		if suitsWinograd {
			ways = append(ways, way{Winograd4, tensor.Pixel16, c.winogradWork(4, cpu.shorts, rounding, 2)})
		}
		if c.Groups == 1 && !c.Transposed && c.Dilation == [2]int64{1, 1} && inputs*c.taps() <= mostReducedInputs {
			ways = append(ways, way{Unfolded, tensor.Pixel16, c.unfoldedWork(cpu.shorts, rounding)})
		}
	}
	return slices.MinFunc(ways, func(a, b way) int { return cmp.Compare(a.work, b.work) })
}

// mostRoundedTerm is the kernels' bound on the inputs of Winograd's method in integers.
const mostRoundedTerm = 1024

// fewestCoarseTerm is the narrowest layer whose terms get 8 bits. That doubles its error, which only the wide layers
// at the end of a network can afford.
const fewestCoarseTerm = 256

// isDelicate reports whether a layer is too narrow for 8 bits. Those at the start of a network cause nearly all
// of its error: the first meets raw features, and a pointwise one has no neighbours to even out its rounding.
// Where inputs have only 7 bits, all the narrow layers cost much and gain little.
func (c *Convolution) isDelicate(cpu integerCPU) bool {
	const narrow, earlyLayers, mixedChannels = 64, 6, 16
	inputs, _ := c.channels()
	switch {
	case inputs > narrow:
		return false
	case inputs < mixedChannels || c.Depth == 0 || cpu.sevenBits:
		return true
	default:
		return c.Depth < earlyLayers && (c.taps() == 1 || inputs < 2*mixedChannels)
	}
}

func (c *Convolution) taps() int64 { return c.Weights[2] * c.Weights[3] }

// The functions below count other work in multiplications: `rounding` is that of rounding one input.

// scaling is that of taking one sum out of the integers, and scalingLast what that adds to the end of a tile.
const scaling, scalingLast = 6.0, 2.0

// padding returns by how much a pixel of so many channels grows.
func padding(channels int64) float64 {
	const unit = 8
	return float64((channels+unit-1)/unit*unit) / float64(channels)
}

func (c *Convolution) directWork(speed, rounding float64) float64 {
	inputs, outputs := c.channels()
	taps := float64(c.taps())
	uses := float64(outputs) * max(1, taps/float64(c.Stride[0]*c.Stride[1])) // An input that no window holds is not rounded.
	return padding(inputs)*(1/speed+rounding/uses) + (scaling*(taps-1)+scalingLast)/taps/float64(inputs)
}

func (c *Convolution) unfoldedWork(speed, rounding float64) float64 {
	const copying = 6
	inputs, outputs := c.channels()
	window := inputs * c.taps()
	return padding(window)*(1/speed+(rounding+copying)/float64(outputs)) + scalingLast/float64(window)
}

// winogradWork is for tiles of a side, and weights of so many bytes.
func (c *Convolution) winogradWork(side int64, speed, rounding, bytes float64) float64 {
	const transforming, fetchingByte = 14, 2.5
	inputs, outputs := c.channels()
	image := c.Image
	if image[0]*image[1] == 0 { // Networks make their images smaller as they make them wider.
		guess := max(7, 3584/max(inputs, outputs))
		image = [2]int64{guess, guess}
	}
	tiles := float64(max(c.Batch, 1) * ((image[0] + side - 1) / side) * ((image[1] + side - 1) / side))
	pixels := float64(max(c.Batch, 1) * image[0] * image[1])
	eachTerm := padding(inputs)*(1/speed+(rounding+transforming)/float64(outputs)) + (scalingLast+transforming)/float64(inputs)
	return float64((side+2)*(side+2)) * (tiles*eachTerm + bytes*fetchingByte) / (9 * pixels)
}
