package main

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// These come from scripts/fixtures/quantized.py. The folder stands for those that users have, so it must never change.
const (
	version1       = "testdata/quantized/version1"
	version1Wanted = "testdata/quantized/want.safetensors"
)

// relativeError returns the root mean square of a difference, over that of what was wanted.
func relativeError(t *testing.T, want, got *ndarray.NDArray) float64 {
	wanted, err := ndarray.ToSlice[float32](want)
	require.NoError(t, err)
	found, err := ndarray.ToSlice[float32](got)
	require.NoError(t, err)
	var difference, size float64
	for i, x := range wanted {
		difference += math.Pow(float64(found[i]-x), 2)
		size += math.Pow(float64(x), 2)
	}
	return math.Sqrt(difference / size)
}

func TestVersion1HasTheWeightsThatTheManualSays(t *testing.T) {
	m := ndtest.NewManager(t)
	want, err := arrayio.Load(m, version1Wanted)
	require.NoError(t, err)
	tensors, err := arrayio.Load(m, filepath.Join(version1, checkpoint.QuantizedFile))
	require.NoError(t, err)
	folder, err := checkpoint.Open(nil, version1)
	require.NoError(t, err)
	defer folder.Close()
	weights, err := folder.Weights(func(name string) string { return name })
	require.NoError(t, err)

	require.Len(t, weights.Quantization.Rounded, 5)
	for name, matrix := range weights.Quantization.Rounded {
		part := func(name string) *core.Array { return (*core.Array)(tensors[name]) }
		restored := ops.Apply((*core.Manager)(m), "ndtorch::restore_weights", part(name+checkpoint.LevelsSuffix), part(name+checkpoint.ScalesSuffix),
			string(matrix.Format), want[name].Shape()[1], part(matrix.Balance)).One()
		// A weight goes through about ten roundings of float32.
		assert.Less(t, relativeError(t, want[name], (*ndarray.NDArray)(restored)), 1e-6, name)
	}
}

func TestVersion1GivesWhatItsWeightsGiveInTransformers(t *testing.T) {
	m := ndtest.NewManager(t)
	want, err := arrayio.Load(m, version1Wanted)
	require.NoError(t, err)
	net, err := model.Load(version1)
	require.NoError(t, err)
	defer net.Close()
	out, err := net.Predict(t.Context(), m, want["tokens"].Reshape(1, -1))
	require.NoError(t, err)
	// Five layers round their input. In 7 bits over 6 deviations, each adds 6 / 127 / √12, or 1.4%, and they add as squares to 3%.
	assert.Less(t, relativeError(t, want["logits"], out.Key("logits").Array().Select(1, -1)), 0.05)
}
