package passes

import (
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// replaceResampling gives pooling among convolutions, and all resizing, to our kernels.
func replaceResampling(g *graph.Graph) {
	exposed, images := exposedStrides(g, nil), findLayouts(g)
	expand(g, func(n *graph.Node) []*graph.Node {
		if len(n.Outputs) != 1 || len(n.Args) == 0 || !hasRank(n.Args[0].Value, 3, 4) || exposed[n.Outputs[0]] {
			return []*graph.Node{n}
		}
		x := n.Args[0].Value.(*graph.Value)
		switch name(n) {
		case "aten::max_pool1d", "aten::avg_pool1d", "aten::max_pool2d", "aten::avg_pool2d":
			if images.among(n) {
				return asPool(n, x)
			}
		case "aten::adaptive_avg_pool2d", "aten::_adaptive_avg_pool2d", "aten::mean":
			if images.given[x] {
				asAverage(n, x)
			}
		case "aten::upsample_nearest2d", "aten::upsample_bilinear2d":
			asResize(n, x, images.wanted[n.Outputs[0]])
		}
		return []*graph.Node{n}
	})
}

func asPool(n *graph.Node, x *graph.Value) []*graph.Node {
	kind, stride, dilation := "max", n.Arg("stride"), n.Arg("dilation")
	if strings.HasPrefix(n.Op, "aten::avg") {
		kind, dilation = map[any]string{true: "padded_mean", false: "mean"}[n.Arg("count_include_pad")], graph.Ints(1)
	}
	if list, _ := stride.([]any); len(list) == 0 {
		stride = n.Arg("kernel_size")
	}
	var size [2]int64
	s, ok := readSliding(stride, n.Arg("padding"), dilation)
	if !ok || !readExtent(&size, n.Arg("kernel_size"), 1) || n.Arg("divisor_override") != nil || kind == "" ||
		2*s.padding[0] > size[0] || 2*s.padding[1] > size[1] {
		return []*graph.Node{n}
	}
	operands := func(x *graph.Value) []any {
		return slices.Concat([]any{x, graph.Ints(size[:]...)}, s.operands(), []any{n.Arg("ceil_mode"), kind})
	}
	if strings.HasSuffix(n.Op, "2d") {
		become(n, opPool, operands(x)...)
		return []*graph.Node{n}
	}
	size[0], s = 1, s.inOneLine()
	line := unsqueezed(n, x, 2)
	pooled := before(n, like(n.Outputs[0], "pooled"), opPool, operands(line.Outputs[0])...)
	pooled.Outputs[0].Shape = slices.Insert(slices.Clone(n.Outputs[0].Shape), 2, sym.Int(1))
	become(n, "aten::select.int", pooled.Outputs[0], int64(2), int64(0))
	return []*graph.Node{line, pooled, n}
}

// asAverage takes a mean over whole images, or an adaptive pooling whose windows are all alike.
func asAverage(n *graph.Node, x *graph.Value) {
	if name(n) == "aten::mean" {
		axes, _ := n.Arg("dim").([]any)
		covers := n.Op == "aten::mean.dim" && n.Arg("dtype") == nil && len(axes) == len(x.Shape)-2
		for axis := 2; axis < len(x.Shape); axis++ {
			covers = covers && slices.ContainsFunc(axes, func(given any) bool { return isAxis(given, x, axis) })
		}
		if covers {
			become(n, opAverage, x, n.Arg("keepdim"))
		}
		return
	}
	var size, window [2]int64
	if len(x.Shape) != 4 || !readExtent(&size, n.Arg("output_size"), 1) {
		return
	}
	height, width := channelCount(x, 2), channelCount(x, 3)
	if size == [2]int64{1, 1} {
		become(n, opAverage, x, true)
	} else if each := graph.Ints(height/size[0], width/size[1]); height%size[0] == 0 && width%size[1] == 0 && readExtent(&window, each, 1) {
		become(n, opPool, x, each, each, int64(0), int64(1), false, "mean")
	}
}

// asResize takes a size, or whole factors. With other factors, PyTorch does not go by the result's size.
func asResize(n *graph.Node, x *graph.Value, channelsLast bool) {
	mode := map[any]string{nil: "nearest", false: "bilinear", true: "corners"}[n.Arg("align_corners")]
	size, _ := n.Arg("output_size").([]any)
	factors, _ := n.Arg("scale_factors").([]any)
	for _, operand := range factors {
		factor, _ := number(operand)
		if factor < 1 || factor > mostExtent || factor != math.Trunc(factor) {
			return
		}
		size = append(slices.Clip(size), int64(factor))
	}
	if len(x.Shape) == 4 && len(size) == 2 && mode != "" && n.Arg("scales_h") == nil && n.Arg("scales_w") == nil {
		become(n, opResize, x, size, len(factors) > 0, mode, channelsLast)
	}
}
