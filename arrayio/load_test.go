package arrayio_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func read(m *ndarray.NDManager, data []byte) (arrays, error) {
	return arrayio.Read(m, bytes.NewReader(data), int64(len(data)))
}

func stats(t *testing.T) engine.Stats {
	t.Helper()
	e, err := engine.Get()
	require.NoError(t, err)
	return e.Stats()
}

func TestLoadGivesWhatPythonSaved(t *testing.T) {
	for name, want := range expected(t, "testdata") {
		t.Run(name, func(t *testing.T) {
			got, err := arrayio.Load(ndtest.NewManager(t), fixture(name))
			require.NoError(t, err)
			assert.Equal(t, want, describe(t, got))
		})
	}
}

func TestTiedTensorsShareMemoryAndCloseApart(t *testing.T) {
	m := ndtest.NewManager(t)
	before := stats(t)
	got, err := arrayio.Load(m, fixture("gpu.pt"))
	require.NoError(t, err)
	assert.EqualValues(t, len(got), stats(t).Arrays-before.Arrays)

	address := func(a *ndarray.NDArray) (first *float32) {
		require.NoError(t, ndarray.View(a, func(data []float32) error { first = &data[0]; return nil }))
		return first
	}
	assert.Same(t, address(got["weight"]), address(got["tied"]))
	require.NoError(t, got["weight"].Close())
	assert.Equal(t, expected(t, "testdata")["gpu.pt"]["tied"], describe(t, arrays{"": got["tied"]})[""])
}

func npy(header string, body int) []byte {
	lead := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
	return append(append(lead, header...), make([]byte, body)...)
}

func floats(shape string, body int) []byte {
	return npy("{'descr': '<f4', 'fortran_order': False, 'shape': ("+shape+"), }", body)
}

func safetensors(header string, body int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, body)...)
}

func zipOf(t *testing.T, files map[string][]byte) []byte {
	t.Helper()
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for name, data := range files {
		w, err := z.Create(name)
		require.NoError(t, err)
		_, err = w.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, z.Close())
	return b.Bytes()
}

func TestErrorSaysWhatTheFileIs(t *testing.T) {
	const f32 = `{"dtype":"F32","shape":[1],"data_offsets":[0,4]}`
	for want, data := range map[string][]byte{
		"the file is empty":        nil,
		"git lfs pull":             []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
		"HTML":                     []byte("\n<!DOCTYPE html><title>Sign in</title>"),
		"gzip":                     []byte("\x1f\x8b\x08\x00"),
		"plain Python pickle":      []byte("\x80\x04}\x94."),
		"not an npy, npz":          []byte("1,2,3\n"),
		`holds "notes.txt"`:        zipOf(t, map[string][]byte{"notes.txt": nil}),
		"model.Load":               zipOf(t, map[string][]byte{"m/data.pkl": nil, "m/constants.pkl": nil}),
		`storage "0" is missing`:   zipOf(t, map[string][]byte{"m/data.pkl": entry(t, "tensor.pt", "tensor/data.pkl")}),
		"pickled Python objects":   readFile(t, fixture("objects.npy")),
		"holds text":               readFile(t, fixture("text.npy")),
		"structured array":         readFile(t, fixture("structured.npy")),
		`"M8[D]" has no PyTorch`:   readFile(t, fixture("dates.npy")),
		"holds no tensor":          zipOf(t, map[string][]byte{"m/data.pkl": []byte("\x80\x02cargparse\nNamespace\n)\x81.")}),
		"load it by its path":      readFile(t, fixture("sharded/model.safetensors.index.json")),
		"this is not an npy file":  zipOf(t, map[string][]byte{"x.npy": floats("1,", 4), "y.npy": make([]byte, 20)}),
		`"w": it is a sparse`:      readFile(t, fixture("sparse.pt")),
		"meta device":              readFile(t, fixture("meta.pt")),
		`arrays are named "a.b"`:   readFile(t, fixture("same_name.pt")),
		"takes 40000000000 bytes":  floats("100000, 100000", 16),
		"takes 4000000000 bytes":   zipOf(t, map[string][]byte{"x.npy": floats("1000000000,", 16)}),
		"4 bytes follow":           floats("3,", 16),
		"[-4] is impossible":       floats("-4,", 16),
		"4294967296] is imposs":    floats("0, 4294967296, 4294967296", 0),
		"65 dimensions":            floats(strings.Repeat("1, ", 65), 4),
		"header is damaged":        npy("{'descr': '<f4'}", 4),
		"past the limit of 65536":  []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
		"past the limit of 335544": []byte("\xff\xff\xff\xff\x00\x00\x00\x00{}"),
		"not valid JSON":           safetensors(`{"a":`, 0),
		"overlaps":                 safetensors(`{"a":`+f32+`,"b":`+f32+`}`, 4),
		"follow its last array":    safetensors(`{"a":`+f32+`}`, 8),
		`arrays are named "a"`:     safetensors(`{"a":`+f32+`,"a":{"dtype":"U8","shape":[1],"data_offsets":[4,5]}}`, 5),
		"but its offsets are":      safetensors(`{"a":{"dtype":"F32","shape":[1000000000],"data_offsets":[0,4]}}`, 4),
		"takes 1000000000 bytes":   safetensors(`{"a":{"dtype":"U8","shape":[1000000000],"data_offsets":[0,1000000000]}}`, 4),
		`"b" overlaps`:             safetensors(`{"a":`+f32+`,"b":{"dtype":"F4","shape":[2],"data_offsets":[3,4]}}`, 4),
		`dtype "F4"`:               safetensors(`{"a":{"dtype":"F4","shape":[2],"data_offsets":[0,1]}}`, 1),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := read(ndtest.NewManager(t), data)
			assert.ErrorContains(t, err, want)
			assert.Less(t, stats(t).PeakNativeBytes, int64(500e6), "memory was allocated for a claim")
		})
	}
}

func entry(t *testing.T, file, name string) []byte {
	t.Helper()
	z, err := zip.OpenReader(fixture(file))
	require.NoError(t, err)
	defer z.Close()
	data, err := fs.ReadFile(z, name)
	require.NoError(t, err)
	return data
}

func TestEveryTruncationIsRefused(t *testing.T) {
	m := ndtest.NewManager(t)
	for _, name := range []string{"plain.npy", "labelled.npz", "metadata.safetensors", "gpu.pt", "legacy.pt", "mixed_legacy.pt", "mixed.safetensors"} {
		data := readFile(t, fixture(name))
		for n := range data {
			_, err := read(m, data[:n])
			require.Error(t, err, "%s cut to %d bytes", name, n)
		}
	}
}

func TestAChangedByteInAZipNeverGivesOtherNumbers(t *testing.T) {
	m := ndtest.NewManager(t)
	want, data := expected(t, "testdata")["gpu.pt"], readFile(t, fixture("gpu.pt"))
	before := stats(t)
	for i := range data {
		data[i] ^= 0x10
		require.NoError(t, m.Scope(func(scope *ndarray.NDManager) error {
			if got, err := read(scope, data); err == nil {
				require.Equal(t, want, describe(t, got), "byte %d", i)
			} else {
				require.Equal(t, before.NativeBytes, stats(t).NativeBytes, "a failed load kept memory")
			}
			return nil
		}))
		data[i] ^= 0x10
	}
}

func TestBoolsAreZeroOrOne(t *testing.T) {
	data := npy("{'descr': '|b1', 'fortran_order': False, 'shape': (2L,), }", 2)
	data[len(data)-1] = 0xff
	got, err := read(ndtest.NewManager(t), data)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"": "bool [2] 0001"}, describe(t, got))
}

func TestLoadRefusesWrongArguments(t *testing.T) {
	m := ndtest.NewManager(t)
	_, err := arrayio.Load(m, fixture("absent.npy"))
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = arrayio.Load(m, "testdata")
	assert.ErrorContains(t, err, "not a regular file")
	_, err = arrayio.Read(m, nil, 1)
	assert.ErrorContains(t, err, "nil")
	_, err = arrayio.Load(nil, fixture("plain.npy"))
	assert.Error(t, err)

	closed := m.NewSubManager()
	require.NoError(t, closed.Close())
	_, err = arrayio.Load(closed, fixture("plain.npy"))
	assert.ErrorIs(t, err, ndarray.ErrClosed)
}
