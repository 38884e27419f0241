package ndarray

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/ops"
)

// InterpolateOptions are the settings of Interpolate. The zero value is PyTorch's defaults.
type InterpolateOptions struct {
	// Mode is "nearest" (the default), "nearest-exact" or "area" for any number of
	// sizes, "linear" for one, "bilinear" or "bicubic" for two, or "trilinear" for three.
	Mode string
	// AlignCorners lines up the centres of the corner elements rather than their
	// edges. It is for the linear and cubic modes.
	AlignCorners bool
	// Antialias filters as it shrinks, as image libraries do. It is for "bilinear" and "bicubic".
	Antialias bool
}

type interpolation struct {
	mode      string
	dims      int
	antialias bool
}

var interpolations = map[interpolation]*ops.Op{
	{"nearest", 1, false}:       ops.NewOp("aten::upsample_nearest1d"),
	{"nearest", 2, false}:       ops.NewOp("aten::upsample_nearest2d"),
	{"nearest", 3, false}:       ops.NewOp("aten::upsample_nearest3d"),
	{"nearest-exact", 1, false}: ops.NewOp("aten::_upsample_nearest_exact1d"),
	{"nearest-exact", 2, false}: ops.NewOp("aten::_upsample_nearest_exact2d"),
	{"nearest-exact", 3, false}: ops.NewOp("aten::_upsample_nearest_exact3d"),
	{"area", 1, false}:          ops.NewOp("aten::adaptive_avg_pool1d"),
	{"area", 2, false}:          ops.NewOp("aten::adaptive_avg_pool2d"),
	{"area", 3, false}:          ops.NewOp("aten::adaptive_avg_pool3d"),
	{"linear", 1, false}:        ops.NewOp("aten::upsample_linear1d"),
	{"bilinear", 2, false}:      ops.NewOp("aten::upsample_bilinear2d"),
	{"bilinear", 2, true}:       ops.NewOp("aten::_upsample_bilinear2d_aa"),
	{"bicubic", 2, false}:       ops.NewOp("aten::upsample_bicubic2d"),
	{"bicubic", 2, true}:        ops.NewOp("aten::_upsample_bicubic2d_aa"),
	{"trilinear", 3, false}:     ops.NewOp("aten::upsample_trilinear3d"),
}

var opInterpolate = ops.NewOp("Interpolate") // Only names a refusal.

// Interpolate resizes the spatial dimensions of [N, C, ...] to size, as
// torch.nn.functional.interpolate does.
func (a *NDArray) Interpolate(size []int, o InterpolateOptions) *NDArray {
	refuse := func(format string, args ...any) *NDArray {
		return (*NDArray)(ops.Begin(opInterpolate).Array(a.core()).Refuse(errors.Errorf(format, args...)).One())
	}
	mode := cmp.Or(o.Mode, "nearest")
	op := interpolations[interpolation{mode, len(size), o.Antialias}]
	smooth := mode != "nearest" && mode != "nearest-exact" && mode != "area"
	switch {
	case len(a.core().Shape()) != len(size)+2:
		return refuse("%d sizes need an array of %d dimensions: batch, channels, and one for each", len(size), len(size)+2)
	case op == nil:
		return refuse("no mode %q for %d sizes with Antialias %t; see InterpolateOptions", mode, len(size), o.Antialias)
	case o.AlignCorners && !smooth:
		return refuse("AlignCorners does not apply to the mode %q", mode)
	}
	c := ops.Begin(op).Array(a.core()).Ints(size)
	if smooth {
		c.Bool(o.AlignCorners)
	}
	return (*NDArray)(c.One())
}
