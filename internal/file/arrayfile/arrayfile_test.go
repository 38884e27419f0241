package arrayfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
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
