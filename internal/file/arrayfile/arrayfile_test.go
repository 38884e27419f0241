package arrayfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

// fuzzIndex checks that whatever Index accepts can be read within its bounds.
func fuzzIndex(f *testing.F, seeds string) {
	paths, err := filepath.Glob("../../../arrayio/testdata/" + seeds)
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Index(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		for _, out := range file.LeftOut {
			require.Error(t, out.Why)
		}
		for _, a := range file.Arrays {
			size, err := byteSize(a.DType, a.Shape)
			require.NoError(t, err)
			if a.Strides == nil {
				require.Equal(t, a.Data.Size, size)
			} else if size > 0 {
				last := a.Offset
				for i, n := range a.Shape {
					last += (n - 1) * a.Strides[i]
				}
				require.Less(t, int64(last), a.Data.Size/int64(a.DType.Size()))
			}
			if a.Data.Vouch() != nil {
				continue
			}
			dst := make([]byte, int(a.Data.Size)/a.DType.Size()*a.DType.Size())
			if a.Data.ReadInto(dst, a.DType) != nil || file.Kind == Checkpoint || len(a.Shape) == 0 || a.Text {
				continue
			}
			rows, err := a.Rows(0, a.Shape[0])
			require.NoError(t, err)
			require.NoError(t, rows.Read(dst, a.Shape[0]))
			rows.Close()
		}
	})
}

func FuzzNPY(f *testing.F)         { fuzzIndex(f, "*.npy") }
func FuzzNPZ(f *testing.F)         { fuzzIndex(f, "*.npz") }
func FuzzSafetensors(f *testing.F) { fuzzIndex(f, "*.safetensors") }

// The seeds with no checksums, legacy.pt and no_crc.pt, let changes reach the pickle.
func FuzzCheckpoint(f *testing.F) { fuzzIndex(f, "*.pt") }

func FuzzShardIndex(f *testing.F) {
	const folder = "../../../arrayio/testdata/sharded/"
	for _, name := range []string{"model.safetensors", "pytorch_model.bin"} {
		data, err := os.ReadFile(folder + name + ".index.json")
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = IndexWith(bytes.NewReader(data), int64(len(data)), func(name string) (io.ReaderAt, int64, error) {
			require.True(t, filepath.IsLocal(name), name)
			shard, err := os.ReadFile(folder + name)
			return bytes.NewReader(shard), int64(len(shard)), err
		})
	})
}

// flattened returns the names in a pickle, in which "T" stands for a tensor and "A" for a NumPy array.
func flattened(t *testing.T, content string) (arrays, leftOut []string) {
	t.Helper()
	content = strings.NewReplacer(
		"T", "ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x03cpuK\x01tQK\x00))\x89}tR",
		"A", "cnumpy.core.numeric\n_frombuffer\n(C\x01xcnumpy\ndtype\n\x8c\x02u1\x85RK\x03\x8c\x01|\x86b)\x8c\x01CtR",
	).Replace(content)
	p, err := pickle.Parse([]byte("\x80\x04" + content + "."))
	require.NoError(t, err)
	c, err := flatten(p)
	require.NoError(t, err)
	for _, a := range c.file.Arrays {
		arrays = append(arrays, a.Name)
	}
	for _, out := range c.file.LeftOut {
		leftOut = append(leftOut, out.Name)
	}
	return arrays, leftOut
}

func TestAwkwardValuesDoNotCostACheckpointItsTensors(t *testing.T) {
	for name, c := range map[string]struct {
		content         string
		arrays, leftOut []string
	}{
		"a list that holds itself":     {"]q\x00(Th\x00e", []string{"0"}, nil},
		"2**60 shared values":          {"TN" + strings.Repeat("q\x00h\x00\x86", 60) + "\x86", []string{"0"}, nil},
		"a long chain of objects":      {"T" + strings.Repeat("cm\nNode\n", 1e5) + "N" + strings.Repeat("\x85R", 1e5) + "\x86", []string{"0"}, nil},
		"a tensor too deep to name":    {"AT" + strings.Repeat("\x85", 1000) + "\x86", []string{"0"}, []string{"(storage 0)"}},
		"more NumPy arrays than fit":   {"T(Aq\x00" + strings.Repeat("h\x00", MaxArrays) + "l\x86", []string{"0"}, []string{"(NumPy arrays)"}},
		"a key of 2**60 shared values": {"}N" + strings.Repeat("q\x00h\x00\x86", 60) + "Ts", []string{"#0"}, nil},
	} {
		arrays, leftOut := flattened(t, c.content)
		assert.Equal(t, c.arrays, arrays, name)
		assert.Equal(t, c.leftOut, leftOut, name)
	}
}

func TestFortranRowsAcrossBlocks(t *testing.T) {
	const rows, columns, first = 3*blockBytes/(4*600) - 5, 600, 7
	header := fmt.Sprintf("{'descr': '<u4', 'fortran_order': True, 'shape': (%d, %d)}", rows, columns)
	data := append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header))), header...)
	var want []byte
	for i := range rows * columns {
		data = binary.LittleEndian.AppendUint32(data, uint32(i%rows*columns+i/rows))
		want = binary.LittleEndian.AppendUint32(want, uint32(i))
	}
	file, err := Index(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	r, err := file.Arrays[0].Rows(first, rows)
	require.NoError(t, err)
	var got []byte
	for r.Left() > 0 {
		n := min(r.Left(), 1000)
		batch := make([]byte, n*r.RowBytes)
		require.NoError(t, r.Read(batch, n))
		got = append(got, batch...)
	}
	require.True(t, bytes.Equal(want[first*r.RowBytes:], got))
}
