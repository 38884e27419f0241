package checkpoint_test

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

func TestPythonsConstantsAreReadOnlyOutsideStrings(t *testing.T) {
	var got []any
	require.NoError(t, checkpoint.Unmarshal([]byte(`[Infinity, -Infinity, NaN, "NaN \" Infinity"]`), &got))
	assert.Equal(t, []any{math.MaxFloat64, -math.MaxFloat64, "NaN", `NaN " Infinity`}, got)
	assert.Error(t, checkpoint.Unmarshal([]byte(`[NaN]`), new([]float64)))
}

func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"a": [NaN, -Infinity], "b": "\\", "Infinity": 1}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var ours, standard any
		err := checkpoint.Unmarshal(text, &ours)
		if json.Unmarshal(text, &standard) == nil {
			require.NoError(t, err)
			assert.Equal(t, standard, ours)
		}
	})
}

// FuzzFolder changes one of the settings files of an embedder that has every module, and an adapter.
func FuzzFolder(f *testing.F) {
	whole := fstest.MapFS{}
	for _, dir := range []fs.FS{os.DirFS("../../pipeline/testdata/bert"), os.DirFS("../../model/testdata/adapters/new_head")} {
		require.NoError(f, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				whole[name] = &fstest.MapFile{}
				whole[name].Data, err = fs.ReadFile(dir, name)
			}
			return err
		}))
	}
	names := []string{
		"adapter_config.json", "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json",
		"1_Pooling/config.json", "2_Dense/config.json", "config.json",
	}
	for i, name := range names {
		f.Add(uint8(i), whole[name].Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		files := maps.Clone(whole)
		files[names[int(which)%len(names)]] = &fstest.MapFile{Data: text}
		folder, err := checkpoint.Open(files, ".")
		require.NoError(t, err)
		defer folder.Close()
		config, _ := folder.Config()
		if sentence, err := folder.Sentence(); err == nil {
			if vectors, err := sentence.Vectors(config); err == nil {
				assert.NotEmpty(t, vectors.Pooling)
			}
		}
		rename := func(name string) string { return strings.TrimPrefix(name, "bert.") }
		adapter, adapterErr := folder.Adapter()
		weights, err := folder.Weights(rename)
		if adapterErr == nil && err == nil && adapter.Apply(weights, rename) == nil {
			assert.NotEmpty(t, weights.Updates)
		}
	})
}

// FuzzQuantized changes the description of some rounded weights, in a file whose checksums are right.
func FuzzQuantized(f *testing.F) {
	whole, err := os.ReadFile("../../cmd/ndtorch/testdata/quantized/version1/" + checkpoint.QuantizedFile)
	require.NoError(f, err)
	length := 8 + int(binary.LittleEndian.Uint64(whole))
	body := whole[length:]
	blocks := 1 + (len(body)+16<<10-1)/(16<<10)
	f.Add(whole[8:length])
	f.Fuzz(func(t *testing.T, header []byte) {
		data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
		sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
		data = append(data, body...)
		binary.LittleEndian.PutUint32(data[len(data)-4*blocks:], sum)
		folder, err := checkpoint.Open(fstest.MapFS{checkpoint.QuantizedFile: {Data: data}}, ".")
		require.NoError(t, err)
		defer folder.Close()
		weights, err := folder.Weights(func(name string) string { return name })
		if err != nil {
			require.NotEqual(t, whole[8:length], header, err)
			return
		}
		require.NoError(t, weights.Quantization.CheckRest())
		for _, w := range weights.Tensors {
			if r := w.Rounded; r != nil {
				assert.LessOrEqual(t, w.Len(), 2*r.Levels.Len())
				w = r.Levels
			}
			_ = w.Data.ReadInto(make([]byte, w.Data.Size), w.DType)
		}
	})
}
