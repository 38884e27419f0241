package ops

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Operators that reach outside the process, by name and by namespace.
var (
	fileOperators = []string{
		"aten::from_file", "aten::save", "aten::_print", "debugprims::load_tensor",
	}
	networkOperators  = []string{"aten::get_gradients"}
	networkNamespaces = []string{
		"c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd", "_dtensor", "symm_mem",
	}
)

// Forbidden says why op may never run, whoever asks, or is nil: it touches files or the network.
func Forbidden(op *native.Operator) error {
	namespace, _, _ := strings.Cut(op.Name, "::")
	switch {
	case slices.Contains(fileOperators, op.Name):
		return errors.Errorf("%s is refused because it reads or writes files", op.Name)
	case slices.Contains(networkOperators, op.Name) || slices.Contains(networkNamespaces, namespace):
		return errors.Errorf("%s is refused because it talks to other processes", op.Name)
	}
	return nil
}

// internalNamespaces hold libtorch's own machinery, and ours. Any other namespace than these and aten is a user's.
var internalNamespaces = []string{
	"_native", "_quantized", "_test", "debugprims", "inductor", "mkl", "mkldnn", "mkldnn_prepacked", "ndtorch",
	"onednn", "prepacked", "prim", "prims", "profiler", "quantization", "quantized", "sparse", "static_runtime",
}

// vetted lists ATen's private operators that Call accepts: those that are the only way to a
// public PyTorch function, and those that people meet in exported graphs.
var vetted = []string{
	"__and__", "__lshift__", "__or__", "__rshift__", "__xor__",
	"_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "_log_softmax", "_softmax", "_to_copy", "_unique2",
	"_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa",
	"_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d",
}

// refusals match ATen's names, without the namespace. The first that matches gives the reason.
var refusals = []struct {
	names  *regexp.Regexp
	reason string
}{
	{regexp.MustCompile(`^batch_norm_update_stats$`), "writes to its running statistics, and arrays are immutable"},
	{regexp.MustCompile(`_backward(_|$)|_jvp$`), "is a step of training, and trusts its arguments"},
	{
		regexp.MustCompile(`^(cudnn|fbgemm|miopen|mkldnn|mps|slow|thnn)_|_overrideable$|^quantized_.*_cell$`),
		"is one backend's kernel, and trusts its arguments; use the general operator",
	},
	{regexp.MustCompile(`^linalg_ldl_solve$`), "does not check its pivots; use linalg_solve"},
	{regexp.MustCompile(`^range$`), "is deprecated, and does not check its step; use arange"},
	{regexp.MustCompile(`^align_`), "is for named dimensions, which arrays do not have; use permute"},
	{regexp.MustCompile(`^set$`), "reinterprets memory unchecked; use view.dtype or as_strided"},
	{regexp.MustCompile(`^choose_qparams_optimized$`), "does not check its arguments"},
	{regexp.MustCompile(`^sparse_(coo|cs.|bs.|compressed)_tensor$`), "does not check its indices, and arrays are dense; use IndexPut"},
}

// Refused says why a user's Call may not run op, or is nil.
func Refused(op *native.Operator) error {
	if err := Forbidden(op); err != nil {
		return err
	}
	refuse := func(reason string) error { return errors.Errorf("%s is refused because it %s", op, reason) }
	if name := written(op); name != "" {
		return refuse("writes to its argument " + name + ", and arrays are immutable; use the form that returns a new array")
	}
	namespace, name, _ := strings.Cut(op.Name, "::")
	switch {
	case slices.Contains(internalNamespaces, namespace):
		return refuse("is internal, and trusts its arguments")
	case namespace != "aten" || slices.Contains(vetted, name):
		return nil
	case strings.HasPrefix(name, "_"):
		return refuse("is private to PyTorch, and trusts its arguments; use the public operator")
	}
	for _, refusal := range refusals {
		if refusal.names.MatchString(name) {
			return refuse(refusal.reason)
		}
	}
	return nil
}

// written returns the name of the first parameter that op declares it writes, or "".
func written(op *native.Operator) string {
	for _, p := range op.Parameters {
		if p.Written {
			return p.Name
		}
	}
	return ""
}
