package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// The programs come from scripts/fixtures/exported_transformers.py. TestExportedProgramsMatchPython checks their results.
func TestExportedTransformersReachTheFusedRotationAndAttention(t *testing.T) {
	m := ndtest.NewManager(t)
	if !native.HasKernels(tensor.AsExported) {
		t.Skip("this CPU has no kernels")
	}
	for name, layers := range map[string]int{"llama": 1, "llama_decomposed": 1, "qwen3_eager": 1, "modernbert": 2, "neox": 1} {
		t.Run(name, func(t *testing.T) {
			ones := m.Ones(ndarray.Int64, 2, 9)
			profile, err := open(t, exportedPath("rotary_"+name)).Profile(t.Context(), m, ones, ones)
			require.NoError(t, err)
			counts := map[string]int{}
			for _, step := range profile {
				counts[step.Operator]++
				assert.NotContains(t, step.Source, "n_rep", "%s repeats keys or values", step.Operator)
			}
			assert.Equal(t, 2*layers, counts["ndtorch::rotate"])
			assert.Equal(t, layers, counts["ndtorch::attention"])
		})
	}
}
