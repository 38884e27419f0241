package arrayio_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestCopyingByRowGivesNumPysPlainFile(t *testing.T) {
	for _, name := range []string{"plain.npy", "fortran.npy", "big_endian.npy", "version3.npy"} {
		for _, step := range []int{1, 3, 100} {
			m, path := ndtest.NewManager(t), filepath.Join(t.TempDir(), "copy.npy")
			r, err := arrayio.OpenRows(fixture(name))
			require.NoError(t, err)
			w, err := arrayio.CreateRows(path, r.DType(), r.Shape()[1:]...)
			require.NoError(t, err)
			for {
				rows, err := r.Next(m, step)
				if errors.Is(err, io.EOF) {
					break
				}
				require.NoError(t, w.Append(rows))
			}
			assert.NoFileExists(t, path)
			require.NoError(t, errors.Join(w.Commit(), w.Close(), r.Close(), r.Close()))
			assert.Equal(t, readFile(t, fixture("plain.npy")), readFile(t, path), "%s by %d", name, step)
		}
	}
}

func TestRowWriterRefusesWhatDoesNotFit(t *testing.T) {
	m, path := ndtest.NewManager(t), filepath.Join(t.TempDir(), "rows.npy")
	w, err := arrayio.CreateRows(path, ndarray.Float32, 3)
	require.NoError(t, err)
	for _, a := range []*ndarray.NDArray{m.Zeros(ndarray.Float32, 2, 4), m.Zeros(ndarray.Int32, 2, 3), m.Zeros(ndarray.Float32, 3), m.Zeros(ndarray.Float32), nil} {
		assert.Error(t, w.Append(a))
	}
	require.NoError(t, w.Commit())
	assert.ErrorIs(t, w.Append(m.Zeros(ndarray.Float32, 1, 3)), os.ErrClosed)
	got, err := arrayio.Load(m, path)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 3}, got[""].Shape())
}

func TestRowWriterLeavesNothingWithoutCommit(t *testing.T) {
	dir := t.TempDir()
	w, err := arrayio.CreateRows(filepath.Join(dir, "rows.npy"), ndarray.Float32)
	require.NoError(t, err)
	require.NoError(t, w.Append(ndtest.NewManager(t).Zeros(ndarray.Float32, 5)))
	assert.ErrorContains(t, w.Close(), "without Commit")
	_, err = arrayio.CreateRows(filepath.Join(dir, "rows.npy"), ndarray.BFloat16)
	assert.ErrorContains(t, err, "no bfloat16")
	assert.Empty(t, filesIn(t, dir))
}

func TestRowReaderErrors(t *testing.T) {
	m, path := ndtest.NewManager(t), filepath.Join(t.TempDir(), "rows.npy")
	_, err := arrayio.OpenRows(fixture("plain.npz"))
	assert.ErrorContains(t, err, "only npy")

	require.NoError(t, os.WriteFile(path, readFile(t, fixture("plain.npy")), 0o600))
	r, err := arrayio.OpenRows(path)
	require.NoError(t, err)
	_, err = r.Next(m, 0)
	assert.ErrorContains(t, err, "positive")
	require.NoError(t, os.Truncate(path, 140))
	for range 2 {
		_, err = r.Next(m, 1)
		assert.ErrorContains(t, err, "cut short")
		assert.NotErrorIs(t, err, io.EOF)
	}
	require.NoError(t, r.Close())
	_, err = r.Next(m, 1)
	assert.ErrorIs(t, err, os.ErrClosed)
}
