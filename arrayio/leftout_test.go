package arrayio_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// warnings returns what Load logs for a fixture, by the name of the array.
func warnings(t *testing.T, file string) map[string]string {
	t.Helper()
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(&log, nil)))
	_, err := arrayio.Load(ndtest.NewManager(t), fixture(file))
	require.NoError(t, err)
	found := map[string]string{}
	for line := range bytes.Lines(log.Bytes()) {
		var record struct{ Msg, Name, Why string }
		require.NoError(t, json.Unmarshal(line, &record))
		found[record.Name] = record.Msg + ": " + record.Why
	}
	return found
}

func TestEachArrayThatIsLeftOutGetsAWarning(t *testing.T) {
	for file, want := range map[string]map[string]string{
		"mixed.npz":         {"id": "Python objects", "dates": "M8[D]", "table": "structured", "half": "bfloat16", "README.txt": "not an array"},
		"mixed.safetensors": {"nibbles": `"F4"`},
		"mixed.pt": {
			"sparse": "to_dense()", "quantized": "dequantize()", "meta": "no values", "dates": `"M8"`, "classes": "text",
			"nibbles": "float4_e2m1fn_x2", "(storage 6)": "another tensor's attribute",
		},
		"training.pt": {},
	} {
		got := warnings(t, file)
		assert.Len(t, got, len(want), "%s: %q", file, got)
		for name, why := range want {
			assert.Contains(t, got[name], why, "%s: %s", file, name)
		}
	}
}

func TestAnArrayMayHaveTheNameOfLitter(t *testing.T) {
	got, err := read(ndtest.NewManager(t), zipOf(t, map[string][]byte{"._x.npy": floats("1,", 4), "bare": floats("", 4)}))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"._x": "float32 [1] 00000000", "bare": "float32 [] 00000000"}, describe(t, got))
}

func TestACheckpointZippedAgainOnAMac(t *testing.T) {
	original, err := zip.OpenReader(fixture("gpu.pt"))
	require.NoError(t, err)
	defer original.Close()
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range []string{".DS_Store", "__MACOSX/gpu/._data.pkl"} {
		w, err := z.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(w, "\x00\x05\x16\x07")
		require.NoError(t, err)
	}
	for _, f := range original.File {
		require.NoError(t, z.Copy(f))
	}
	require.NoError(t, z.Close())
	got, err := read(ndtest.NewManager(t), b.Bytes())
	require.NoError(t, err)
	assert.Equal(t, expected(t, "testdata")["gpu.pt"], describe(t, got))
}

func TestEveryFloat8IsSavedAndSaysHowToReadIt(t *testing.T) {
	m, powers := ndtest.NewManager(t), []float32{0.5, 1, 4}
	for dtype, code := range map[ndarray.DType]string{
		"float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2", "float8_e4m3fnuz": "F8_E4M3FNUZ", "float8_e5m2fnuz": "F8_E5M2FNUZ",
		"float8_e8m0fnu": "F8_E8M0", "bfloat16": "BF16", "float16": "F16",
	} {
		var b bytes.Buffer
		require.NoError(t, arrayio.Write(&b, arrayio.Safetensors, arrays{"x": ndarray.FromSlice(m, powers).To(dtype)}))
		assert.Contains(t, b.String(), `"dtype":"`+code+`"`)
		got, err := read(m, b.Bytes())
		require.NoError(t, err)
		assert.Equal(t, dtype, got["x"].DType())
		assert.Contains(t, got["x"].String(), "0.5")

		_, err = ndarray.ToSlice[float32](got["x"])
		assert.ErrorContains(t, err, "ToSlice[float32](a.To(ndarray.Float32))")
		values, err := ndarray.ToSlice[float32](got["x"].To(ndarray.Float32))
		require.NoError(t, err)
		assert.Equal(t, powers, values)
	}
}
