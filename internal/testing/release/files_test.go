package release_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestEachReleasesFilesOfArraysOpen(t *testing.T) { eachRelease(t, "files", testArrays) }

// testArrays expects what testdata/writer saved, and what the jobs' models make of that.
func testArrays(t *testing.T, record string) {
	m := ndtest.NewManager(t)
	load := func(file string) map[string]*ndarray.NDArray {
		arrays, err := arrayio.Load(m, filepath.Join(record, "files", file))
		require.NoError(t, err)
		return arrays
	}
	equal := func(want, got *ndarray.NDArray, what string) {
		require.NotNil(t, got, what)
		assert.Equal(t, want.DType(), got.DType(), what)
		assert.Equal(t, want.Shape(), got.Shape(), what)
		wantValues, err := ndarray.ToSlice[complex128](want.To(ndarray.Complex128))
		require.NoError(t, err)
		gotValues, err := ndarray.ToSlice[complex128](got.To(ndarray.Complex128))
		require.NoError(t, err)
		assert.Equal(t, wantValues, gotValues, what)
	}

	values := []float32{0.1, -2, 3e10, 4e-10, 0, 6.5}
	pairs, ids := ndarray.FromSlice(m, values, 3, 2), ndarray.FromSlice(m, []int64{7, 8, 9})
	for file, want := range map[string]*ndarray.NDArray{
		"pairs.npy": pairs, "doubled.npy": pairs.MulScalar(2), "streamed.npy": ndarray.FromSlice(m, append(values, values...), 6, 2),
	} {
		arrays := load(file)
		require.Len(t, arrays, 1, file)
		for _, got := range arrays {
			equal(want, got, file)
		}
	}
	for file, want := range map[string]map[string]*ndarray.NDArray{
		"pairs.npz":         {"x": pairs, "id": ids},
		"pairs.safetensors": {"x": pairs, "id": ids},
		"doubled.npz":       {"output_0": pairs.MulScalar(2), "id": ids},
		"tokens.npz":        {"worth": ndarray.FromSlice(m, []float32{60, 75}), "next": ndarray.FromSlice(m, []int64{2, 3, 4, 5, 6, 7}, 2, 3)},
	} {
		arrays := load(file)
		assert.Len(t, arrays, len(want), file)
		for name := range want {
			equal(want[name], arrays[name], file+": "+name)
		}
	}
	for file, count := range map[string]int{"types.npz": 15, "types.safetensors": 18} {
		arrays := load(file)
		assert.Len(t, arrays, count, file)
		for name, got := range arrays {
			switch name {
			case "scalar":
				equal(ndarray.FromSlice(m, []float64{7}).Reshape(), got, file+": "+name)
			case "empty":
				equal(m.Ones(ndarray.Float32, 0, 2), got, file+": "+name)
			default:
				equal(m.Arange(ndarray.Float32, 0, 6, 1).Reshape(2, 3).To(ndarray.DType(name)), got, file+": "+name)
			}
		}
	}
}
