package ops

import (
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The limits in docs/limits.md.
const (
	maxParts   = 1 << 18 // arrays from one split
	maxWindow  = 1 << 24 // a kernel size, stride, padding or dilation
	maxExtent  = 1 << 48 // elements of padding, or that a view's strides span
	maxDegree  = 10_000  // of a polynomial
	maxPoolGap = 1 << 10 // by which max_pool1d's kernel may pass twice its input
)

// rules holds what internal/testing/sweep has found. Faults that a model's input can cause
// from inside the model are guarded in cgo/torch/guards.cpp instead.
var rules []rule

// Some guards call operators, and so a plain initialiser would be a cycle.
func init() {
	rules = []rule{
		on(`(native_)?batch_norm|instance_norm`, keepsStatistics),
		on(`native_batch_norm`, channelsAgree),
		on(`cov`, severalObservations),
		on(`.*dropout|gru|lstm|rnn_(relu|tanh)|scaled_dot_product_attention`, noDropout),

		on(`(unsafe_)?(chunk|split)(_copy)?|(tensor_|[dhv])split|unbind(_copy)?`, fewParts),
		on(`as_strided(_copy|_scatter)?|(new_)?empty_strided`, stridesFit),
		on(`.*pad(_nd|\dd)?`, within(maxExtent, "pad", "padding")),
		on(`conv(\dd|_t.*|olution)|.*pool\dd.*|im2col|col2im`,
			within(maxWindow, "kernel_size", "stride", "padding", "output_padding", "dilation", "pad", "output_size")),
		on(`(reflection|replication)_pad\dd`, paddingComplete),
		on(`max_pool1d`, kernelNearInput),
		on(`_?upsample_.*`, scalesAgree),
		on(`(gru|lstm|rnn_(relu|tanh))(_cell)?`, recurrentShapes),
		on(`segment_reduce`, segmentsFit),
		on(`embedding_bag`, bagsFit),
		on(`lu_unpack`, pivotsFit),
		on(`ctc_loss`, targetsFit),
		on(`(nan)?median`, notBroadcast),

		on(`gcd|lcm`, noSmallestInteger),
		on(`arange`, stepSurvives),
		on(`binomial`, finiteOperands),
		on(`combinations`, within(tensor.MaxRank, "r")),
		on(`(linalg_)?matrix_power`, within(math.MaxInt64, "n")),
		on(`random`, within(1<<62, "from")),
		on(`special_.*_polynomial_.*`, modestDegree),
	}
}

// shortLists applies to every operator: libtorch's time grows with the square of a rank, or worse.
func shortLists(g given) error {
	if !strings.HasPrefix(g.op.Name, "aten::") {
		return nil
	}
	for _, name := range []string{"size", "sizes", "shape", "dim", "dims", "repeats", "normalized_shape"} {
		if n := len(g.list(name)); n > tensor.MaxRank {
			return errors.Errorf("%d dimensions are more than the limit of %d", n, tensor.MaxRank)
		}
	}
	return nil
}

// within bounds the magnitude of integer arguments, which libtorch adds and multiplies unchecked.
func within(limit int64, names ...string) guard {
	return func(g given) error {
		for _, name := range names {
			for _, v := range g.ints(name) {
				if int64(v) > limit || int64(v) < -limit {
					return errors.Errorf("%s is %d, and the limit is %d either way", name, v, limit)
				}
			}
		}
		return nil
	}
}

func keepsStatistics(g given) error {
	if (g.bool("training") || g.bool("use_input_stats")) && (g.array("running_mean") != nil || g.array("running_var") != nil) {
		return errors.New("in training mode it writes to running_mean and running_var, and arrays are immutable; " +
			"use evaluation mode, or pass nil for both")
	}
	return nil
}

func channelsAgree(g given) error {
	if !g.bool("training") && (g.array("running_mean") == nil || g.array("running_var") == nil) {
		return errors.New("evaluation mode needs running_mean and running_var")
	}
	if len(g.array("input").Shape()) < 2 || g.array("input").Len() == 0 {
		return errors.New("the input must be [N, C, ...], and not empty")
	}
	for _, name := range []string{"weight", "bias", "running_mean", "running_var"} {
		if a := g.array(name); a != nil && !slices.Equal(a.Shape(), []int{g.size("input", 1)}) {
			return errors.Errorf("%s must have one element for each of %d channels", name, g.size("input", 1))
		}
	}
	return nil
}

func severalObservations(g given) error {
	for _, name := range []string{"fweights", "aweights"} {
		if weights := g.array(name); weights != nil && weights.Len() == 1 {
			return errors.New("given one weighted observation it writes to its input; pass at least two")
		}
	}
	return nil
}

func noDropout(g given) error {
	// To native_dropout, a train of None means true.
	training := g.value("train") != false
	if training && (g.float("p") != 0 || g.float("dropout") != 0 || g.float("dropout_p") != 0) {
		return errors.New("dropout cannot draw from the manager's random numbers; turn it off, or multiply by a Bernoulli mask")
	}
	return nil
}

func fewParts(g given) error {
	size := g.size("self", g.int("dim"))
	parts := max(g.int("sections"), len(g.list("indices")))
	switch {
	case strings.Contains(g.op.Name, "unbind"):
		parts = size
	case g.int("split_size") > 0:
		parts = size / g.int("split_size")
	case g.int("chunks") > 0 && size > 0:
		parts = min(g.int("chunks"), size)
	case g.int("chunks") > 0:
		parts = g.int("chunks")
	case g.array("tensor_indices_or_sections") != nil:
		cuts := g.array("tensor_indices_or_sections")
		if parts = cuts.Len(); len(cuts.Shape()) == 0 {
			_, sections, err := extremes(cuts)
			if err != nil {
				return err
			}
			parts = int(min(sections, math.MaxInt32))
		}
	}
	if parts > maxParts {
		return errors.Errorf("%d parts are more than the limit of %d", parts, maxParts)
	}
	return nil
}

// stridesFit keeps libtorch's own check, that a view lies inside its storage, from overflowing.
func stridesFit(g given) error {
	extent := math.Abs(g.float("storage_offset"))
	sizes, strides := g.ints("size"), g.ints("stride")
	for i := range min(len(sizes), len(strides)) {
		extent += max(float64(sizes[i])-1, 0) * math.Abs(float64(strides[i]))
	}
	if extent > maxExtent {
		return errors.Errorf("the size %v and the stride %v reach past any storage", sizes, strides)
	}
	return nil
}

// kernelNearInput stops a loop over the whole kernel, even where it is all padding.
func kernelNearInput(g given) error {
	for _, kernel := range g.ints("kernel_size") {
		if length := g.size("self", -1); kernel > 2*length+maxPoolGap {
			return errors.Errorf("a kernel of %d is far larger than the input's length of %d", kernel, length)
		}
	}
	return nil
}

// scalesAgree stops positions being computed from a scale that the sizes contradict.
func scalesAgree(g given) error {
	sizes := g.ints("output_size")
	for name, fromEnd := range map[string]int{"scales": 1, "scales_w": 1, "scales_h": 2, "scales_d": 3} {
		if scale := g.float(name); scale > 0 && fromEnd <= len(sizes) {
			from, to := g.size("self", -fromEnd), sizes[len(sizes)-fromEnd]
			if math.Abs(float64(from)*scale-float64(to)) >= 1 {
				return errors.Errorf("%s is %v, which does not take a size of %d to %d; leave it out", name, scale, from, to)
			}
		}
	}
	return nil
}

func segmentsFit(g given) error {
	if g.bool("unsafe") {
		return errors.New("unsafe skips the checks of the lengths; leave it out")
	}
	if offsets := g.array("offsets"); offsets != nil {
		return valuesWithin("offsets", offsets, 0, float64(g.size("data", g.int("axis"))))
	}
	if lengths := g.array("lengths"); lengths != nil {
		return valuesWithin("lengths", lengths, 0, float64(g.size("data", g.int("axis"))))
	}
	return nil
}

func paddingComplete(g given) error {
	// The name ends in "1d", "2d" or "3d".
	if want := 2 * int(g.op.Name[len(g.op.Name)-2]-'0'); len(g.ints("padding")) != want {
		return errors.Errorf("padding must have %d numbers", want)
	}
	return nil
}

func bagsFit(g given) error {
	if mode := g.int("mode"); mode < 0 || mode > 2 {
		return errors.New("mode must be 0 for sum, 1 for mean or 2 for max")
	}
	offsets, err := floatsOf(g.array("offsets"))
	if err == nil && (len(offsets) == 0 || !slices.IsSorted(offsets) || offsets[0] != 0 ||
		offsets[len(offsets)-1] > float64(g.array("indices").Len())) {
		return errors.New("offsets must start at 0, and rise to at most the number of indices")
	}
	if err == nil && g.bool("include_last_offset") && offsets[len(offsets)-1] != float64(g.array("indices").Len()) {
		return errors.New("with include_last_offset, offsets must end with the number of indices")
	}
	return err
}

// pivotsFit makes a check that libtorch 2.10 lacks.
func pivotsFit(g given) error {
	shape := g.array("LU_data").Shape()
	if len(shape) < 2 {
		return nil
	}
	last := len(shape) - 1
	if want := append(slices.Clone(shape[:last-1]), min(shape[last-1], shape[last])); !slices.Equal(g.array("LU_pivots").Shape(), want) {
		return errors.Errorf("LU_pivots must have the shape %v", want)
	}
	return nil
}

func targetsFit(g given) error {
	return valuesWithin("targets", g.array("targets"), 0, float64(g.size("log_probs", -1)-1))
}

// notBroadcast stops a kernel that takes a stride of 0 along dim for a stride of 1.
func notBroadcast(g given) error {
	dim := g.int("dim")
	if g.value("dim") == nil || g.size("self", dim) < 2 {
		return nil
	}
	_, strides, err := native.Strides(g.array("self").Handle())
	if err == nil && strides[(dim+len(strides))%len(strides)] == 0 {
		return errors.New("libtorch misreads an array that is expanded along dim; call Contiguous first")
	}
	return err
}

// stepSurvives stops libtorch 2.10 dividing by a step that it has truncated to 0.
func stepSurvives(g given) error {
	code, typed := g.value("dtype").(int64)
	if step := math.Abs(g.float("step")); typed && tensor.DTypeOf(code) == tensor.Int64 && step > 0 && step < 1 {
		return errors.New("a range of int64 needs a whole step")
	}
	return nil
}

// finiteOperands stops a sampler that would reject its draws for ever.
func finiteOperands(g given) error {
	for _, name := range []string{"count", "prob"} {
		values, err := floatsOf(g.array(name))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
			return errors.Errorf("%s must not contain infinities or NaNs", name)
		}
	}
	return nil
}

// noSmallestInteger keeps out the integers that have no absolute value, and can trap in a remainder.
func noSmallestInteger(g given) error {
	for _, name := range []string{"self", "other"} {
		if a := g.array(name); a.DType() == tensor.Int32 || a.DType() == tensor.Int64 {
			least, _, err := extremes(a)
			if err != nil {
				return err
			}
			if least == -math.Ldexp(1, 8*a.DType().Size()-1) {
				return errors.Errorf("%s holds the smallest %s, which has no absolute value", name, a.DType())
			}
		}
	}
	return nil
}

func modestDegree(g given) error {
	if n := g.array("n"); n != nil {
		return valuesWithin("n", n, math.Inf(-1), maxDegree)
	}
	if g.float("n") > maxDegree {
		return errors.Errorf("n is %v, and the limit is %d", g.float("n"), maxDegree)
	}
	return nil
}
