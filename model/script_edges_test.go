package model_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// The files here come from scripts/fixtures/torchscript_edges.py.

func TestTorchScriptKeepsEagerResultsThroughEveryRewrite(t *testing.T) {
	for _, name := range []string{"numbers", "identities", "unbatched_norm"} {
		t.Run(name, func(t *testing.T) { replayBothWays(t, scriptPath("edges/"+name), 1e-6) })
	}
}

func TestTorchScriptConvolutionsArePacked(t *testing.T) {
	for _, name := range []string{"edges/convolutions_scripted", "edges/convolutions_traced"} {
		t.Run(name, func(t *testing.T) {
			replayBothWays(t, scriptPath(name), 1e-5)
			m := ndtest.NewManager(t)
			_, err := open(t, scriptPath(name)).Predict(t.Context(), m, m.Ones(ndarray.Float32, 2, 5, 6, 6))
			require.Error(t, err)
			assert.Equal(t, native.HasKernels(tensor.AsExported), strings.Contains(err.Error(), "a convolution of 4 input channels"), err)
		})
	}
}

func TestAModelQuantizedForQNNPACKRuns(t *testing.T) {
	const oneStep = 0.02 // by which the engines may round apart
	t.Run("on this CPU", func(t *testing.T) { replayBothWays(t, scriptPath("edges/qnnpack"), oneStep) })
	t.Run("without VNNI", func(t *testing.T) {
		if testenv.Child(t, "FBGEMM_ENABLE_INSTRUCTIONS=AVX2", "ONEDNN_MAX_CPU_ISA=AVX2") {
			replayBothWays(t, scriptPath("edges/qnnpack"), oneStep)
		}
	})
}

func TestAModelsOwnMessageIsNeverTakenForAnotherKindOfError(t *testing.T) {
	net, m := open(t, scriptPath("raises")), ndtest.NewManager(t)
	for _, message := range []string{"the last run died of std::bad_alloc", "DefaultCPUAllocator: can't allocate memory", "ndtorch: out of memory"} {
		_, err := net.Predict(t.Context(), m, m.Ones(ndarray.Float32, 1), message)
		require.ErrorContains(t, err, message)
		assert.NotErrorIs(t, err, engine.ErrOutOfMemory)
	}
}
