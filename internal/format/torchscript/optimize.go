package torchscript

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// fewestPackedOutputs keeps the kernels' padding of a layer from more than doubling its size.
const fewestPackedOutputs = native.VectorLanes / 2

// anyLayout has the operators that lie between convolutions, and are as right and as fast with the
// channels last.
var anyLayout = strings.Fields(`add sub mul div relu relu6 leaky_relu hardtanh gelu silu sigmoid tanh hardsigmoid hardswish
	batch_norm max_pool2d avg_pool2d adaptive_avg_pool2d mean upsample_nearest2d upsample_bilinear2d pad cat`)

// followsLayout has the operators whose results would show where a layout differs from PyTorch's.
var followsLayout = strings.Fields("as_strided as_strided_ as_strided_copy as_strided_scatter stride to_mkldnn")

// optimize rewrites a frozen module.
func optimize(module native.Script, s *survey, stateful bool) error {
	if err := module.FoldBatchNorm(); err != nil {
		return err
	}
	// A stateful module is copied for each clone. A with block may be autocast,
	// which would not know a packed layer.
	if stateful || s.has("prim::Enter") || !native.HasKernels(tensor.AsExported) {
		return nil
	}
	convolutions, err := module.Convolutions()
	if err != nil {
		return err
	}
	packing := native.ScriptPacking{FewestOutputs: fewestPackedOutputs, Methods: make([]string, len(convolutions))}
	if !slices.ContainsFunc(followsLayout, func(name string) bool { return s.has("aten::" + name) }) {
		for i, c := range convolutions {
			layer := method.Convolution{Weights: c.Weights, Stride: c.Stride, Dilation: c.Dilation, Groups: c.Groups, Transposed: c.Transposed}
			packing.Methods[i], _ = layer.Choose(tensor.AsExported)
		}
	}
	for _, name := range anyLayout {
		packing.AnyLayout = append(packing.AnyLayout, "aten::"+name, "aten::"+name+"_")
	}
	return module.PackLayers(packing)
}
