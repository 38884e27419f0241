package passes

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// BenchmarkAgainstOneDNN gives the speed of each kind of convolution over that of the oneDNN in
// libtorch. That has its weights packed ahead, its images channels-last and its ReLU fused, as ours do.
func BenchmarkAgainstOneDNN(bench *testing.B) {
	needKernels(bench, tensor.AsExported)
	for _, c := range []struct {
		name                                             string
		inputs, outputs, side, size, stride, gap, groups int
	}{
		{"stem of 7", 3, 64, 224, 7, 2, 1, 1},
		{"stem of 3", 3, 32, 224, 3, 2, 1, 1},
		{"pointwise, wide", 256, 1024, 14, 1, 1, 1, 1},
		{"pointwise, narrow", 24, 144, 56, 1, 1, 1, 1},
		{"3 x 3", 128, 128, 28, 3, 1, 1, 1},
		{"3 x 3, large image", 32, 32, 256, 3, 1, 1, 1},
		{"3 x 3, small image", 512, 512, 7, 3, 1, 1, 1},
		{"strided", 128, 256, 28, 3, 2, 1, 1},
		{"dilated", 256, 256, 33, 3, 1, 12, 1},
		{"depthwise of 3", 144, 144, 56, 3, 1, 1, 144},
		{"depthwise of 5, strided", 240, 240, 28, 5, 2, 1, 240},
		{"depthwise of 7", 384, 384, 14, 7, 1, 1, 384},
		{"groups of 4", 128, 128, 56, 3, 1, 1, 32},
		{"groups of 24", 336, 336, 14, 3, 1, 1, 14},
	} {
		bench.Run(c.name, func(bench *testing.B) {
			b := newBuilder(bench)
			x := b.input(1, c.side, c.side, c.inputs).Permute(0, 3, 1, 2)
			padding := c.size / 2 * c.gap
			layer := build.Conv{
				Weight: b.weight(c.outputs, c.inputs/c.groups, c.size, c.size), Bias: b.weight(c.outputs),
				Padding: []int{padding, padding}, Stride: []int{c.stride, c.stride}, Dilation: []int{c.gap, c.gap}, Groups: c.groups,
			}
			before := *b.Builder
			out := layer.Apply(x).ReLU()
			ours := b.timer(b.rewritten(only(exactConvolutions, fuseActivations), out))

			*b.Builder = before
			packed := b.same("mkldnn::_reorder_convolution_weight", layer.Weight, layer.Padding, layer.Stride, layer.Dilation, c.groups, shapeOf(x))
			g := b.graph(b.floats("mkldnn::_convolution_pointwise", shapeOf(out), x, packed, layer.Bias,
				layer.Padding, layer.Stride, layer.Dilation, c.groups, "relu", []any{}, ""))
			g.Init, g.Body.Nodes = g.Body.Nodes[1:2], []*graph.Node{g.Body.Nodes[0], g.Body.Nodes[2]}
			theirs := b.timer(g)

			var ratios []float64
			for bench.Loop() {
				ratios = append(ratios, theirs()/ours())
			}
			slices.Sort(ratios)
			bench.ReportMetric(ratios[len(ratios)/2], "×oneDNN")
			bench.ReportMetric(0, "ns/op")
		})
	}
}

// timer returns a function that runs a graph, and gives the seconds that it took.
func (b *builder) timer(g *graph.Graph) func() float64 {
	p, err := plan.Lower(g)
	require.NoError(b.t, err)
	b.t.Cleanup(p.Close)
	return func() float64 {
		m := b.m.NewSubManager()
		defer m.Close()
		start := time.Now()
		_, err := ops.Invoke(b.t.Context(), (*core.Manager)(m), p.Target, []any{(*core.Array)(b.inputs[0])}, new(ops.Pace))
		require.NoError(b.t, err)
		return time.Since(start).Seconds()
	}
}
