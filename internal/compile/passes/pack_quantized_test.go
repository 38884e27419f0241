package passes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// levels returns an input of whole numbers that span the dtype.
func (b *builder) levels(dtype tensor.DType, shape ...int) value {
	x := b.same("mul.Tensor", b.input(shape...), 63.9)
	if dtype == tensor.Uint8 {
		x = b.same("add.Tensor", x, 128.0)
	}
	return x.To(dtype)
}

func (b *builder) weightLevels(shape ...int) value {
	return b.weightOf(b.uniform(-128.9, 127.9, shape...), shape...).To(tensor.Int8)
}

func (b *builder) dequantize(levels value, zero, scale any) value {
	return b.same("mul.Tensor", b.same("sub.Tensor", levels.To(tensor.Float32), zero), scale)
}

// expectInt8 asserts that the passes keep a result, and whether its layer goes to the int8 kernels.
func (b *builder) expectInt8(want bool, out value) {
	b.t.Helper()
	b.check(rounding, all(""), out)
	assert.Equal(b.t, want && native.TakesFullUint8(), reduced(b.rewritten(all(""), out)))
}

func TestQuantizedLinearLayersMultiplyTheSameIntegers(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Uint8} {
		for _, inputs := range []int{1, 7, 64, 601} {
			t.Run(fmt.Sprint(dtype, "/", inputs), func(t *testing.T) {
				b := newKernelBuilder(t)
				x := b.dequantize(b.levels(dtype, 2, 9, inputs), int64(5), 0.03)
				w := b.dequantize(b.weightLevels(70, inputs), int64(0), b.weight(70).Reshape(-1, 1))
				b.expectInt8(true, build.Linear{Weight: w, Bias: b.weight(70)}.Apply(x).Add(b.input(2, 9, 70)).ReLU())
			})
		}
	}
}

func TestQuantizedConvolutionsPadWithTheZeroPoint(t *testing.T) {
	for _, channels := range []int{3, 8, 33} {
		for _, padding := range []int{0, 2} {
			b := newKernelBuilder(t)
			x := b.dequantize(b.levels(tensor.Int8, 2, channels, 7, 6), int64(-20), 0.03)
			w := b.dequantize(b.weightLevels(20, channels, 3, 3), int64(0), 0.01)
			b.expectInt8(true, build.Conv{Weight: w, Padding: []int{padding}, Stride: []int{2, 1}, Dilation: []int{1, 2}}.Apply(x))
		}
	}
}

func TestOtherQuantizedLayersStayFloat32(t *testing.T) {
	for name, change := range map[string]func(b *builder) (x, w *steps){
		"weights with a zero point": func(*builder) (x, w *steps) { return nil, &steps{zero: int64(3), scale: 0.01} },
		"weights with a zero point for each output": func(b *builder) (x, w *steps) {
			return nil, &steps{zero: b.weight(8).Reshape(-1, 1), scale: 0.01}
		},
		"a scale for each input": func(b *builder) (x, w *steps) {
			return nil, &steps{zero: int64(0), scale: b.weight(8).Reshape(1, -1)}
		},
		"a zero point between levels":   func(*builder) (x, w *steps) { return &steps{zero: 0.5, scale: 0.01}, nil },
		"a zero point that is no level": func(*builder) (x, w *steps) { return &steps{zero: int64(300), scale: 0.01}, nil },
		"a scale for each row": func(b *builder) (x, w *steps) {
			return &steps{zero: int64(0), scale: b.input(8).Reshape(-1, 1)}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			apply := func(levels value, s *steps) value {
				if s == nil {
					return b.dequantize(levels, int64(0), 0.02)
				}
				return b.dequantize(levels, s.zero, s.scale)
			}
			x, w := change(b)
			b.expectInt8(false, build.Linear{Weight: apply(b.weightLevels(8, 8), w)}.Apply(apply(b.levels(tensor.Int8, 8, 8), x)))
		})
	}
}

// requantize gives x the steps of a quantised program, as the reader spells that.
func (b *builder) requantize(x value, zero int64, step float32) value {
	scale := float64(step)
	levels := b.same("add.Tensor", b.same("round", b.same("mul.Tensor", x, 1/scale)), zero)
	return b.dequantize(b.same("clamp", levels, int64(-128), int64(127)).To(tensor.Int8), zero, scale)
}

// exactConv has weights whose sums are exact in float32, so that no result may round the other way.
func (b *builder) exactConv(x value, outputs, size, groups int) value {
	weights := b.dequantize(b.weightLevels(outputs, shapeOf(x)[1]/groups, size, size), int64(0), 0x1p-8)
	return build.Conv{Weight: weights, Groups: groups, Stride: []int{size/2 + 1}, Padding: []int{size / 2}}.Apply(x)
}

func TestAConvolutionRoundsItsResultAsTheProgramDoes(t *testing.T) {
	for name, activation := range map[string]func(b *builder, x value) value{
		"none":  func(_ *builder, x value) value { return x },
		"relu":  func(_ *builder, x value) value { return x.ReLU() },
		"clamp": func(b *builder, x value) value { return b.same("hardtanh", x, -0.33, 100) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			x := b.requantize(b.input(2, 32, 60, 60), 3, 0x1p-6)
			x = b.requantize(activation(b, b.exactConv(x, 64, 1, 1)), -7, 0x1p-5)
			x = b.requantize(activation(b, b.exactConv(x, 64, 3, 64)), -128, 0x1p-6)
			x = b.requantize(activation(b, b.exactConv(x, 32, 3, 2)), 11, 0.013)
			assert.Equal(t, "ndtorch::formula ndtorch::convolution ndtorch::convolution ndtorch::contiguous", b.check(0, all(""), x))
		})
	}
}

func TestLargeQuantizedConvolutionsArePackedOnEveryCPU(t *testing.T) {
	b := newKernelBuilder(t)
	out := b.exactConv(b.requantize(b.input(1, 128, 4, 4), 0, 0x1p-3), 128, 3, 1)
	b.expect("ndtorch::formula ndtorch::convolution ndtorch::contiguous", all(""), out)
}

func TestLevelsThatWrapOrAreShiftedKeepTheirConversions(t *testing.T) {
	for _, c := range []struct{ most, added, subtracted int64 }{{200, 3, 3}, {127, 3, 4}} {
		b := newKernelBuilder(t)
		levels := b.same("add.Tensor", b.same("round", b.input(4, 50).Scale(100)), c.added)
		out := b.dequantize(b.same("clamp", levels, int64(-128), c.most).To(tensor.Int8), c.subtracted, 0.5)
		assert.Contains(t, b.check(0, all(""), out), " to to ")
	}
}

// Levels of 7 bits suit every CPU's tiles.
func TestTheInt8FormatMultipliesGivenLevelsInGroups(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.dequantize(b.same("add.Tensor", b.input(2, 48, 9, 9).Scale(31), 64.0).To(tensor.Uint8), int64(20), 0.25)
	levels := b.weightLevels(30, 16, 3, 3)
	want := build.Conv{Weight: b.dequantize(levels, int64(0), 0.5), Groups: 3, Padding: []int{4}, Dilation: []int{4}}.Apply(x)

	number := func(n float32) value { return b.weightOf([]float32{n}, 1) }
	packed := &graph.Value{Kind: graph.Opaque}
	b.Node(opPackConvolution, []*graph.Value{packed}, levels, nil, 1, 4, 4, method.Direct, string(tensor.Int8Weights), number(0.5), 3)
	got := like(want.Value, "packed")
	b.Node(opConvolution, []*graph.Value{got}, x, packed, nil, "", 0.0, 0.0, number(0.25), number(20))
	difference := b.same("sub.Tensor", want, got)
	assert.Equal(t, make([]float64, elements(shapeOf(want))), b.results(nil, difference))
}

func TestPoolingStaysWithOurKernelsInAQuantizedProgram(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.requantize(b.exactConv(b.requantize(b.input(1, 8, 6, 6), 0, 0x1p-5), 8, 1, 1), 0, 0x1p-4)
	assert.Contains(t, b.check(0, all(""), build.MaxPool{Size: []int{2}}.Apply(x)), opPool)
}
