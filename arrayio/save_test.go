package arrayio_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestSaveThenLoadKeepsEveryBit(t *testing.T) {
	for from, to := range map[string]string{
		"big_fortran.npz": "out.npz", "metadata.safetensors": "out.safetensors", "gpu.pt": "out.NPZ", "legacy.pt": "out.safetensors", "fortran.npy": "out.npy",
	} {
		m, path := ndtest.NewManager(t), filepath.Join(t.TempDir(), to)
		loaded, err := arrayio.Load(m, fixture(from))
		require.NoError(t, err)
		require.NoError(t, arrayio.Save(path, loaded))
		again, err := arrayio.Load(m, path)
		require.NoError(t, err)
		assert.Equal(t, expected(t, "testdata")[from], describe(t, again), from)
	}
}

func TestNPYIsByteForByteNumPys(t *testing.T) {
	loaded, err := arrayio.Load(ndtest.NewManager(t), fixture("big_endian.npy"))
	require.NoError(t, err)
	var b bytes.Buffer
	require.NoError(t, arrayio.Write(&b, arrayio.NPY, loaded))
	assert.Equal(t, readFile(t, fixture("plain.npy")), b.Bytes())
}

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	m := ndtest.NewManager(t)
	good, closed := m.Zeros(ndarray.Float32, 2), m.Zeros(ndarray.Float32, 2)
	require.NoError(t, closed.Close())
	for _, c := range []struct {
		file, want string
		arrays     arrays
	}{
		{"a.pt", "use .npy, .npz or .safetensors", arrays{"x": good}},
		{"a.npy", "one array, not 2", arrays{"x": good, "y": good}},
		{"a.npy", "one array, not 0", nil},
		{"a.npz", "NumPy has no bfloat16", arrays{"x": good, "y": good.To(ndarray.BFloat16)}},
		{"a.npz", "cannot name an entry", arrays{"../x": good}},
		{"a.npz", `array "y"`, arrays{"x": good, "y": nil}},
		{"a.npz", "closed", arrays{"x": closed}},
		{"a.safetensors", "cannot name", arrays{"__metadata__": good}},
		{"a.safetensors", "no complex128", arrays{"x": good.To(ndarray.Complex128)}},
		{"a.safetensors", "invalid for input of size 2", arrays{"x": good.Reshape(3)}},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.file)
		require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
		assert.ErrorContains(t, arrayio.Save(path, c.arrays), c.want)
		assert.Equal(t, "old", string(readFile(t, path)))
		assert.Equal(t, []string{c.file}, filesIn(t, dir))
	}
}

func TestSaveKeepsLinksPermissionsAndPipes(t *testing.T) {
	dir, one := t.TempDir(), arrays{"": ndtest.NewManager(t).Zeros(ndarray.Uint8, 1)}
	target, link, pipe := filepath.Join(dir, "target"), filepath.Join(dir, "link.npy"), filepath.Join(dir, "pipe.npy")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, arrayio.Save(link, one))
	info, err := os.Lstat(target)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.EqualValues(t, 129, info.Size())

	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	assert.ErrorContains(t, arrayio.Save(pipe, one), "not a regular file")
	assert.ErrorIs(t, arrayio.Save(filepath.Join(dir, "absent", "a.npy"), one), os.ErrNotExist)
}

func TestWriteReturnsTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	for _, format := range []arrayio.Format{arrayio.NPY, arrayio.NPZ, arrayio.Safetensors} {
		err := arrayio.Write(w, format, arrays{"x": ndtest.NewManager(t).Zeros(ndarray.Float32, 2)})
		assert.ErrorIs(t, err, io.ErrClosedPipe, format)
	}
}
