package sweep_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/ndarray"
)

// array describes an array argument, so that it can be printed, varied and made afresh.
type array struct {
	dtype  ndarray.DType
	shape  []int
	fill   float64 // every element's value, unless mixed
	mixed  bool
	layout string // "", "transposed" or "expanded"
}

func (a array) String() string {
	text := fmt.Sprint(a.dtype, a.shape)
	if !a.mixed {
		text += fmt.Sprint("=", a.fill)
	}
	return strings.TrimSpace(text + " " + a.layout)
}

func (a array) make(m *ndarray.NDManager) *ndarray.NDArray {
	shape := slices.Clone(a.shape)
	if last := len(shape) - 1; last > 0 && a.layout == "transposed" {
		shape[0], shape[last] = shape[last], shape[0]
	} else if last >= 0 && a.layout == "expanded" {
		shape[last] = 1
	}
	made := ndarray.Build(m, shape, func(dst []float64) error {
		for i := range dst {
			switch {
			case !a.mixed:
				dst[i] = a.fill
			case strings.Contains(string(a.dtype), "int") || a.dtype == ndarray.Bool:
				dst[i] = float64(i % 2)
			default:
				dst[i] = float64(1+i*i%7) / 8
			}
		}
		return nil
	}).To(a.dtype)
	if len(shape) > 1 && a.layout == "transposed" {
		return made.Transpose(0, -1)
	}
	if a.layout == "expanded" {
		return made.Expand(a.shape...)
	}
	return made
}

// omitted leaves a parameter at its default.
type omitted struct{}

func (omitted) String() string { return "default" }

var (
	dtypes = []ndarray.DType{
		ndarray.Float32, ndarray.Float64, ndarray.Float16, ndarray.BFloat16, ndarray.Int64, ndarray.Int32, ndarray.Int16,
		ndarray.Int8, ndarray.Uint8, ndarray.Uint32, ndarray.Bool, ndarray.Complex64, ndarray.Float8E4M3FN,
	}
	wrongInts = []int{
		0, -1, -2, 1, 2, 3, 5, 64, 1000, -1000, 1 << 20, math.MaxInt32, math.MinInt32, 1 << 32, 1 << 40, 1 << 62,
		math.MaxInt64, math.MinInt64,
	}
	wrongFloats = []float64{
		0, -1, 1, 0.5, 2, 100, -100, 1e-30, 1e9, math.MinInt32, math.MinInt64, 1e18, 1e300,
		math.NaN(), math.Inf(1), math.Inf(-1),
	}
	// words has the values that ATen's string parameters take, by the parameter's name.
	words = map[string][]string{
		"approximate":   {"none", "tanh"},
		"driver":        {"gels", "gelsy", "gelsd", "gelss"},
		"equation":      {"ij,jk->ik", "ii", "...i,...i", "i,j", "ij->", ""},
		"indexing":      {"ij", "xy"},
		"interpolation": {"linear", "lower", "nearest", "midpoint"},
		"mode":          {"constant", "reflect", "replicate", "circular", "reduced", "complete", "r"},
		"norm":          {"forward", "ortho"},
		"ord":           {"fro", "nuc"},
		"p":             {"fro", "nuc"},
		"pad_mode":      {"reflect", "constant", "circular"},
		"padding":       {"same", "valid"},
		"padding_side":  {"left", "right"},
		"reduce":        {"sum", "prod", "mean", "amax", "max", "add", "multiply"},
		"rounding_mode": {"trunc", "floor"},
		"side":          {"left", "right"},
		"UPLO":          {"L", "U"},
	}
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// inventor makes arguments. Its theme keeps those of one call alike, so that they often fit together.
type inventor struct {
	*rand.Rand
	dtype            ndarray.DType
	rank, size, list int
}

func (v *inventor) newTheme() {
	v.dtype = pick(v.Rand, ndarray.Float32, ndarray.Float32, ndarray.Float32, ndarray.Int64, pick(v.Rand, dtypes...))
	v.rank, v.size = pick(v.Rand, 1, 2, 2, 3, 3, 4, 4, 5), pick(v.Rand, 1, 2, 2, 2, 3, 4)
	v.list = pick(v.Rand, 1, 2, max(v.rank-2, 1), max(v.rank-2, 1), v.rank, 2*max(v.rank-2, 1))
}

func named(name string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

// plausible returns a value that stands a chance of being right for the parameter.
func (v *inventor) plausible(p native.Parameter) any {
	if p.HasDefault && v.IntN(2) == 0 {
		return omitted{}
	}
	return v.value(p.Type, p)
}

func (v *inventor) value(t native.Type, p native.Parameter) any {
	switch t.Kind {
	case native.OptionalKind:
		if v.IntN(3) == 0 {
			return nil
		}
		return v.value(t.Members[0], p)
	case native.ListKind:
		items := make([]any, v.list)
		if p.Length > 0 && v.IntN(8) > 0 {
			items = make([]any, p.Length)
		}
		for i := range items {
			if items[i] = v.value(t.Members[0], p); named(p.Name, "dim") && t.Members[0].Kind == native.IntKind {
				items[i] = i
			}
		}
		return items
	case native.TensorKind:
		return v.array(p.Name)
	case native.IntKind, native.SymIntKind:
		switch {
		case named(p.Name, "dim", "axis", "padding", "offset", "start", "mode"):
			return pick(v.Rand, 0, 0, 1)
		case named(p.Name, "stride", "dilation", "groups", "layers"):
			return pick(v.Rand, 1, 1, 1, 2)
		}
		return pick(v.Rand, 1, 2, v.size, v.size)
	case native.FloatKind, native.SymFloatKind:
		return pick(v.Rand, 0, 0.5, 1, 2)
	case native.ScalarKind:
		return pick[any](v.Rand, 0, 1, 2, 0.5)
	case native.BoolKind, native.SymBoolKind:
		return v.IntN(2) == 0 && p.Name != "pin_memory"
	case native.StringKind:
		return pick(v.Rand, append([]string{"wrong"}, words[p.Name]...)...)
	case native.DTypeKind:
		return pick(v.Rand, v.dtype, v.dtype, pick(v.Rand, dtypes...))
	case native.MemoryFormatKind:
		return pick(v.Rand, "contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
	case native.DeviceKind:
		return "cpu"
	case native.LayoutKind:
		return "strided"
	}
	return nil
}

func (v *inventor) array(name string) array {
	a, rank := array{dtype: v.dtype, mixed: true}, v.rank
	switch {
	case v.IntN(8) == 0:
		rank = v.IntN(5)
	case named(name, "index", "indices", "offsets", "target", "lengths", "pivots", "repeats", "sorter", "batch_sizes"):
		a.dtype, rank = ndarray.Int64, pick(v.Rand, 1, rank, max(rank-1, 0))
		if name == "pivots" || strings.HasSuffix(name, "_pivots") {
			a.dtype, a.mixed, a.fill = ndarray.Int32, false, 1
		}
	case named(name, "mask", "condition"):
		a.dtype = ndarray.Bool
	case named(name, "bias", "running", "b_", "vec", "window", "scale", "zero_point"):
		rank = 1
	case named(name, "weight", "tau"):
		rank = pick(v.Rand, 1, 2, rank, rank)
	}
	a.shape = slices.Repeat([]int{v.size}, rank)
	return a
}

// wrong returns a value like old, with one ordinary mistake in it.
func (v *inventor) wrong(old any, t native.Type, p native.Parameter) any {
	if t.Kind == native.OptionalKind {
		if old != nil && v.IntN(8) == 0 {
			return nil
		}
		t = t.Members[0]
	}
	if old == nil || old == (omitted{}) {
		if old = v.value(t, p); v.IntN(3) == 0 {
			return old
		}
	}
	switch old := old.(type) {
	case array:
		return v.wrongArray(old)
	case []any:
		items := slices.Clone(old)
		switch mistake := v.IntN(8); {
		case mistake == 0 || len(items) == 0:
			return append(items, v.value(t.Members[0], p))
		case mistake == 1:
			return items[:pick(v.Rand, 0, len(items)-1)]
		case mistake == 2:
			return slices.Repeat([]any{v.wrong(items[0], t.Members[0], p)}, len(items))
		}
		i := v.IntN(len(items))
		items[i] = v.wrong(items[i], t.Members[0], p)
		return items
	case bool:
		return !old
	case ndarray.DType:
		return pick(v.Rand, dtypes...)
	case int, float64:
		if t.Kind == native.IntKind || t.Kind == native.SymIntKind || (t.Kind == native.ScalarKind && v.IntN(2) == 0) {
			return pick(v.Rand, wrongInts...)
		}
		return pick(v.Rand, wrongFloats...)
	}
	return v.value(t, p)
}

func (v *inventor) wrongArray(a array) array {
	a.shape = slices.Clone(a.shape)
	switch mistake := v.IntN(12); {
	case mistake < 3:
		a.mixed, a.fill = false, pick(v.Rand, wrongFloats...)
	case mistake < 5:
		a.dtype = pick(v.Rand, dtypes...)
	case mistake == 5:
		a.layout = pick(v.Rand, "transposed", "expanded")
	case len(a.shape) == 0 || (mistake == 6 && len(a.shape) < 6):
		a.shape = slices.Insert(a.shape, v.IntN(len(a.shape)+1), pick(v.Rand, 0, 1, 2))
	case mistake == 7:
		a.shape = a.shape[pick(v.Rand, 1, 1, len(a.shape)):]
	default:
		// One long dimension shows up reads and writes past the end of the other arguments.
		long := 700
		if slices.Max(a.shape) == long || len(a.shape) > 4 {
			long = 5
		}
		a.shape[v.IntN(len(a.shape))] = pick(v.Rand, 0, 0, 0, 1, 2, 3, 4, 8, long)
	}
	return a
}
