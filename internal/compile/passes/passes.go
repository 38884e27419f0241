// Package passes rewrites a graph so that it runs faster and gives the same results, apart from
// the rounding of floating-point sums.
//
// Each pass takes a bound graph, is right on its own, and takes time in proportion to the graph.
// They rewrite the outermost block only: a branch may never run, and autocast changes what the
// operators in it mean.
package passes

import (
	"log/slog"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The operators in cgo/layers.
const (
	opPackLinear      = "ndtorch::pack_linear"
	opPackMore        = "ndtorch::pack_more"
	opSurveyInputs    = "ndtorch::survey_inputs"
	opBalanceInputs   = "ndtorch::balance_inputs"
	opRoundWeights    = "ndtorch::round_weights"
	opRestoreWeights  = "ndtorch::restore_weights"
	opLinear          = "ndtorch::linear"
	opLinears         = "ndtorch::linears"
	opLinearMaxima    = "ndtorch::linear_maxima"
	opEmbedding       = "ndtorch::embedding"
	opPackConvolution = "ndtorch::pack_convolution"
	opPackChain       = "ndtorch::pack_chain"
	opConvolution     = "ndtorch::convolution"
	opRecurrence      = "ndtorch::recurrence"
	opPool            = "ndtorch::pool"
	opAverage         = "ndtorch::average"
	opResize          = "ndtorch::resize"
	opLayerNorm       = "ndtorch::layer_norm"
	opGroupNorm       = "ndtorch::group_norm"
	opFormula         = "ndtorch::formula"
	opCat             = "ndtorch::cat"
	opReshape         = "ndtorch::reshape"
	opAttention       = "ndtorch::attention"
	opAttendWithin    = "ndtorch::attend_within"
	opRotate          = "ndtorch::rotate"
)

type pass func(*graph.Graph)

// Run rewrites a bound graph as the options ask. The engine must be running.
func Run(g *graph.Graph, options program.Options) error {
	precision := options.Precision
	if err := checkKernels(precision); err != nil {
		return err
	}
	if err := apply(g, pipeline(options)...); err != nil {
		return err
	}
	if precision != tensor.AsExported && !reduced(g) {
		slog.Warn("ndtorch: the model has no float32 layer that this precision would speed up, and runs as exported",
			"precision", string(precision))
	}
	return nil
}

func checkKernels(precision tensor.Precision) error {
	if precision == tensor.AsExported || native.HasKernels(precision) {
		return nil
	}
	needs := map[tensor.Precision]string{tensor.InBFloat16: "AVX-512 BF16", tensor.InInt8: "AVX2", tensor.InInt4: "AVX2"}
	return errors.Errorf("the precision %s needs an x86-64 CPU with %s, which this one lacks; load the model without it", precision, needs[precision])
}

// Round is what Run does first to a Storable graph. It returns the rounded form of each weight that the graph has no other use for.
func Round(g *graph.Graph, precision tensor.Precision) (map[*graph.Value]*graph.Rounded, error) {
	if err := checkKernels(precision); err != nil {
		return nil, err
	}
	return roundWeights(g, precision), plan.BindNew(g)
}

// Constants returns a graph that gives some values which a bound graph knows at load, in row-major order. The two share nodes.
func Constants(g *graph.Graph, values []*graph.Value) *graph.Graph {
	own := &graph.Graph{Init: slices.Clone(g.Init), Body: &graph.Block{}}
	for _, v := range values {
		own.Body.Outputs = append(own.Body.Outputs, atLoad(own, like(v, "dense"), "aten::contiguous", v))
	}
	orderLoading(own)
	loadInParts(own)
	orderLoading(own)
	return own
}

func pipeline(options program.Options) []pass {
	if !options.Precision.Rounds() {
		return rewrites(options)
	}
	return append([]pass{roundIfStorable(true, options.Precision), dropDeadCode}, rewrites(options)...)
}

// roundIfStorable returns the pass that rounds the weights of one kind of graph.
func roundIfStorable(storable bool, precision tensor.Precision) pass {
	return func(g *graph.Graph) {
		if g.Storable == storable && precision.Rounds() {
			roundWeights(g, precision)
		}
	}
}

func rewrites(options program.Options) []pass {
	packing := []pass{
		func(g *graph.Graph) { splitRecurrences(g, options.Precision) },
		roundIfStorable(false, options.Precision),
		func(g *graph.Graph) { packLinears(g, options.Precision) },
		func(g *graph.Graph) { packConvolutions(g, options.Precision) },
	}
	reducing := func(g *graph.Graph) { reduceAttention(g, options.Precision) }
	if options.Unoptimized {
		if options.Precision == tensor.AsExported {
			return nil
		}
		// Only what it takes to find the layers and give them their precision.
		return append(append([]pass{foldConstants, mergeDuplicates, normalize, channelsLast}, packing...), reducing, restoreStrides, mergeDuplicates, dropDeadCode, loadInParts, orderLoading)
	}
	simplifying := []pass{dropIdentities, dropChecks, dropDeadCode, removeWrites, foldConstants, mergeDuplicates, normalize, recognizeActivations, dropDeadCode, pickEarly, foldAffine}
	if !native.HasKernels(tensor.AsExported) {
		return append(simplifying, dropDeadCode, orderLoading, reuseBuffers)
	}
	return slices.Concat(simplifying,
		[]pass{channelsLast, packQuantized, dropLevels}, packing,
		[]pass{replaceResampling, replaceNorms, replaceAttention, shareKeys, reducing, replaceRotations, dropDeadCode, spellOutBatchNorms},
		[]pass{fuseResiduals, fuseActivations, fuseRounding, fuseGains, fuseMaxima, mergeDuplicates, dropDeadCode, fuseFormulas, roughenGELUs, mergeProjections},
		[]pass{relaxCopies, placeParts, restoreStrides, replaceCopies, dropDeadCode, chainConvolutions, reuseBuffers, loadInParts, orderLoading})
}

func apply(g *graph.Graph, passes ...pass) error {
	for _, p := range passes {
		p(g)
		if err := plan.BindNew(g); err != nil {
			return errors.WithMessage(err, "optimize the graph (WithoutOptimization skips this)")
		}
	}
	return nil
}

// reduced reports whether any layer has less precision than it was exported with.
func reduced(g *graph.Graph) bool {
	for n := range g.Nodes() {
		if n.Op == opRestoreWeights || (n.Op == opPackLinear || n.Op == opPackConvolution) && n.Arg("format") != string(tensor.Float32Weights) {
			return true
		}
	}
	return slices.ContainsFunc(g.Body.Nodes, isReducedAttention)
}
