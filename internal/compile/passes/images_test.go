package passes

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func (b *builder) two(choices ...int) []int { return []int{pick(b, choices...), pick(b, choices...)} }

func checkConvolution(t *testing.T, precision tensor.Precision) {
	seeded(t, 160, func(b *builder) {
		inputs, outputs, groups := pick(b, 1, 3, 8, 33, 181), pick(b, 1, 20, 35, 70), 1
		image, size, stride, padding, dilation := b.two(9, 12, 15), b.two(1, 2, 3, 5), b.two(1, 1, 2, 3), b.two(0, 1, 3), b.two(1, 1, 2)
		switch pick(b, "plain", "winograd", "depthwise", "grouped", "widely dilated", "large", "one dimension") {
		case "winograd":
			inputs, outputs, image, size, stride, dilation = max(inputs, 32), max(outputs, 32), b.two(9, 13, 22, 43), b.two(3), b.two(1), b.two(1)
		case "depthwise":
			outputs, groups, size[1], image[1] = inputs, inputs, pick(b, 2, 3, 5, 7), pick(b, 13, 30, 300)
		case "grouped":
			groups = pick(b, 2, 3, 9)
			inputs = groups * pick(b, 4, 8, 16, 24)
			outputs = pick(b, inputs, inputs, groups*5)
		case "widely dilated":
			size, dilation = b.two(3), b.two(6, 12, 24)
			padding = dilation
		case "large":
			inputs, image = min(inputs, 33), b.two(70, 130)
		case "one dimension":
			image, size, stride, padding, dilation = []int{pick(b, 9, 700)}, size[1:], stride[1:], padding[1:], dilation[1:]
		}
		x := b.input(slices.Concat(pick(b, []int{}, []int{0}, []int{1}, []int{1}, []int{3}), []int{inputs}, image)...)
		weight := b.weight(append([]int{outputs, inputs / groups}, size...)...)
		bias := pick(b, value{}, b.weight(outputs))
		out := b.finish(build.Conv{Weight: weight, Bias: bias, Stride: stride, Padding: padding, Dilation: dilation, Groups: groups}.Apply(x))
		require.Equal(b.t, "ndtorch::convolution ndtorch::contiguous", b.check(tolerances[precision], all(precision), out))
	})
}

func checkTransposed(t *testing.T, precision tensor.Precision) {
	seeded(t, 40, func(b *builder) {
		op, axes := "conv_transpose2d.input", pick(b, 1, 2, 2)
		if axes == 1 {
			op = "conv_transpose1d"
		}
		inputs, outputs, batch := pick(b, 3, 96), pick(b, 1, 20, 130), pick(b, []int{}, []int{2})
		var image, size, stride, padding, surplus, result []int
		for range axes {
			n, s, p := pick(b, 4, 7), pick(b, 1, 2, 3), pick(b, 0, 1)
			k, more := s+pick(b, 0, 1, 2), b.rand.IntN(s)
			image, size, stride, padding, surplus = append(image, n), append(size, k), append(stride, s), append(padding, p), append(surplus, more)
			result = append(result, (n-1)*s-2*p+k+more)
		}
		x, weight := b.input(slices.Concat(batch, []int{inputs}, image)...), b.weight(append([]int{inputs, outputs}, size...)...)
		out := b.finish(b.floats(op, slices.Concat(batch, []int{outputs}, result), x, weight, b.weight(outputs), stride, padding, surplus))
		require.Equal(b.t, "ndtorch::convolution ndtorch::contiguous", b.check(tolerances[precision], all(precision), out))
	})
}

func checkGains(t *testing.T, precision tensor.Precision) {
	seeded(t, 20, func(b *builder) {
		channels := pick(b, 5, 96, 4200)
		x := b.input(2, channels, 3, 4)
		if pick(b, true, false) {
			x = b.batchNorm(x, false).ReLU()
		} else {
			x = x.Mul(b.input(2, channels, 1, 1))
		}
		out := build.Conv{Weight: b.weight(130, channels, 1, 2), Padding: []int{pick(b, 0, 1)}}.Apply(x)
		require.Equal(b.t, "ndtorch::convolution ndtorch::contiguous", b.check(tolerances[precision], all(precision), out))
	})
}

// pooledSize is PyTorch's, from our builder's max pooling.
func (b *builder) pooledSize(p build.MaxPool, x value) []int {
	before := *b.Builder
	defer func() { *b.Builder = before }()
	return shapeOf(p.Apply(x))
}

func checkPooling(t *testing.T) {
	seeded(t, 80, func(b *builder) {
		channels := pick(b, 1, 16, 21)
		x := b.conv(b.input(2, 2, pick(b, 5, 8), pick(b, 6, 9, 70)), channels, 1)
		p := build.MaxPool{Size: pick(b, []int{2}, []int{3, 2}), Stride: pick(b, []int{}, []int{1}, []int{2, 3}), Padding: []int{pick(b, 0, 1)}, Ceil: pick(b, true, false)}
		want, out := opPool, value{}
		switch pick(b, "max", "mean", "whole") {
		case "max":
			p.Dilation = []int{pick(b, 1, 2)}
			out = p.Apply(x)
		case "mean":
			out = b.floats("avg_pool2d", b.pooledSize(p, x), x, p.Size, p.Stride, p.Padding, p.Ceil, pick(b, true, false))
		case "whole":
			want, out = opAverage, b.floats("adaptive_avg_pool2d", []int{2, channels, 1, 1}, x, []int{1, 1})
		}
		b.expect("ndtorch::convolution "+want+" ndtorch::contiguous", all(""), out)
	})
}

func checkResizing(t *testing.T) {
	seeded(t, 80, func(b *builder) {
		channels, from := pick(b, 1, 3, 37), b.two(1, 5, 14)
		x, to := b.input(2, channels, from[0], from[1]), b.two(1, 3, 14, 33)
		size, factors := any(to), any(nil)
		if factor := pick(b, 0, 0, 2, 3); factor > 0 {
			to, size, factors = []int{from[0] * factor, from[1] * factor}, nil, []any{float64(factor), float64(factor)}
		}
		op, operands := "upsample_nearest2d.vec", []any{x, size, factors}
		if pick(b, true, true, false) {
			op, operands = "upsample_bilinear2d.vec", []any{x, size, pick(b, true, false), factors}
		}
		out := b.floats(op, []int{2, channels, to[0], to[1]}, operands...)
		if pick(b, true, false) {
			out = b.conv(out, 8, 1)
		}
		require.Contains(b.t, b.check(rounding, all(""), out), opResize)
	})
}

func TestReplaceResampling(t *testing.T) {
	for want, write := range map[string]func(b *builder, plain, image value) value{
		"max_pool2d": func(_ *builder, plain, _ value) value { return build.MaxPool{Size: []int{2}}.Apply(plain) },
		"ndtorch::pool": func(b *builder, _, image value) value {
			return b.floats("adaptive_avg_pool2d", []int{2, 4, 2, 3}, image, []int{2, 3})
		},
		"adaptive_avg_pool2d": func(b *builder, _, image value) value {
			return b.floats("adaptive_avg_pool2d", []int{2, 4, 4, 4}, image, []int{4, 4})
		},
		"ndtorch::average": func(b *builder, _, image value) value { return b.floats("mean.dim", []int{2, 4}, image, []int{-1, 2}) },
		"mean":             func(b *builder, _, image value) value { return b.floats("mean.dim", []int{2, 6}, image, []int{1, 2}) },
		"avg_pool2d": func(b *builder, _, image value) value {
			return b.floats("avg_pool2d", []int{2, 4, 3, 3}, image, 2, 2, 0, false, true, 3)
		},
		"upsample_nearest2d": func(b *builder, plain, _ value) value {
			return b.floats("upsample_nearest2d.vec", []int{2, 3, 10, 10}, plain, nil, []any{1.7, 1.7})
		},
		"ndtorch::convolution unsqueeze ndtorch::pool select": func(b *builder, _, _ value) value {
			return b.floats("max_pool1d", []int{2, 4, 3}, build.Conv{Weight: b.weight(4, 3, 2)}.Apply(b.input(2, 3, 8)), 3, 2)
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			plain := b.input(2, 3, 6, 6)
			b.expect("ndtorch::convolution "+want, only(exactConvolutions, replaceResampling), write(b, plain, b.conv(plain, 4, 3)))
		})
	}
}

func TestFuseGains(t *testing.T) {
	for want, write := range map[string]func(b *builder, x value) []value{
		"": func(b *builder, x value) []value {
			return []value{b.conv(b.input(2, 4, 1, 1).Mul(x).Add(b.weight(4, 1, 1)).ReLU(), 8, 3)}
		},
		"mul ": func(b *builder, x value) []value { return []value{b.conv(x.Mul(b.input(2, 1, 4, 4)), 8, 1)} },
		"mul neg ": func(b *builder, x value) []value {
			y := x.Mul(b.input(4, 1, 1))
			return []value{y.Neg(), b.conv(y, 8, 1)}
		},
		"mul neg_ ": func(b *builder, x value) []value {
			y := x.Mul(b.input(4, 1, 1))
			return []value{x.InPlace().Neg(), b.conv(y, 8, 1)}
		},
		"mul add ": func(b *builder, x value) []value {
			return []value{b.conv(x.Mul(b.input(4, 1, 1)).Add(b.input(4, 1, 1)), 8, 1)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			b.expect(want+opConvolution, only(exactConvolutions, fuseGains, dropDeadCode), write(b, b.input(2, 4, 4, 4))...)
		})
	}
}

func TestRelaxCopies(t *testing.T) {
	passes := only(exactConvolutions, relaxCopies, restoreStrides)
	b := newKernelBuilder(t)
	x := b.conv(b.input(2, 3, 4, 4), 6, 1)
	shuffled := b.same("contiguous", x.Cat(1, x).View(2, 2, 6, 4, 4).Transpose(1, 2)).View(2, 12, 4, 4)
	b.expect("ndtorch::convolution ndtorch::cat reshape transpose alias ndtorch::reshape ndtorch::convolution contiguous", passes, b.conv(shuffled, 4, 1))

	b = newKernelBuilder(t)
	x = b.same("contiguous", b.input(2, 3).Neg().Transpose(0, 1))
	b.expect("neg transpose contiguous view neg_", passes, x.View(6).InPlace().Neg())
}

func TestReplaceCopies(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 3, 4).Transpose(0, 2)
	b.expect("transpose ndtorch::reshape ndtorch::contiguous ndtorch::clone clone to reshape", only(replaceCopies),
		x.Reshape(-1), b.same("contiguous", x), b.same("clone", x, graph.Contiguous), b.same("clone", x), x.To(tensor.Int64).Reshape(-1))
}

func checkCopies(t *testing.T) {
	seeded(t, 80, func(b *builder) {
		shape := make([]int, 1+b.rand.IntN(4))
		for i := range shape {
			shape[i] = pick(b, 1, 2, 3, 17, 40)
		}
		x := b.input(shape...).Permute(b.rand.Perm(len(shape))...)
		outputs := []value{b.same("contiguous", x), x.Reshape(-1), x.Cat(b.rand.IntN(len(shape)), x.Neg())}
		require.Contains(b.t, b.check(0, all(""), outputs...), opCat)
	})
}

func TestPlaceParts(t *testing.T) {
	for name, c := range map[string]struct {
		write  func(b *builder, x value) value
		placed int
	}{
		"two layers": {func(b *builder, x value) value { return b.conv(x, 5, 1).Cat(1, b.conv(x, 20, 3)) }, 3},
		"a dense block": {func(b *builder, x value) value {
			parts := []value{b.conv(x, 4, 1)}
			for range 3 {
				parts = append(parts, b.conv(parts[0].Cat(1, parts[1:]...), 4, 3))
			}
			return parts[0].Cat(1, parts[1:]...)
		}, 8},
		"a part of two cats": {func(b *builder, x value) value {
			y := b.conv(x, 4, 1)
			return y.Cat(1, b.conv(x, 4, 1)).Mul(b.conv(x, 4, 1).Cat(1, y))
		}, 5},
		"a part that comes twice": {func(b *builder, x value) value {
			y := b.conv(x, 4, 1)
			return y.Cat(1, x, y)
		}, 2},
		"a part that is written": {func(b *builder, x value) value {
			y := b.conv(x, 4, 1)
			joined := y.Cat(1, b.conv(x, 4, 1))
			return joined.Cat(1, y.InPlace().Neg())
		}, 0},
		"not of channels": {func(b *builder, x value) value { return b.conv(x, 4, 1).Cat(2, b.conv(x, 4, 1)) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			out := c.write(b, b.input(2, 3, 5, 5))
			passes := only(exactConvolutions, relaxCopies, placeParts, restoreStrides)
			b.check(rounding, passes, out)
			b.check(rounding, all(""), out.ReLU())
			nodes := b.rewritten(passes, out).Body.Nodes
			assert.Len(t, slices.DeleteFunc(nodes, func(n *graph.Node) bool { return !isPlaced(n) }), c.placed)
		})
	}
}
