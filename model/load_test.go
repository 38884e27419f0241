package model_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func zipped(t *testing.T, name string, data []byte) []byte {
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	w, err := z.Create(name)
	require.NoError(t, err)
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, z.Close())
	return out.Bytes()
}

func loadBytes(data []byte, options ...model.Option) (*model.Model, error) {
	return model.LoadFS(fstest.MapFS{"net.pt": {Data: data}}, "net.pt", options...)
}

func TestAWrongFileIsNamedForWhatItIs(t *testing.T) {
	balanced(t)
	good := contents(t, scriptPath("mlp"))
	for want, data := range map[string][]byte{
		"a state dict (weights only":   contents(t, scriptPath("state_dict")),
		"a pickled whole module":       contents(t, scriptPath("whole_module")),
		"legacy format":                contents(t, scriptPath("legacy")),
		"engine.LoadOps":               contents(t, scriptPath("needs_ops")),
		"an ONNX model":                []byte("\x08\x09\x12\x07pytorch\x1a\x052.1.0:"),
		"git lfs pull":                 []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
		"an HTML page":                 []byte("\xef\xbb\xbf\n<!DOCTYPE html><title>Sign in</title>"),
		"a safetensors file":           []byte("\x7b\x00\x00\x00\x00\x00\x00\x00{\"w\":{"),
		"JSON":                         []byte(`{"error":"not found"}`),
		"an empty file":                {},
		"cut short":                    good[:len(good)/2],
		"unpack it first":              zipped(t, "net.pt", good),
		"npz":                          zipped(t, "x.npy", nil),
		"not a PyTorch model":          []byte("hello"),
		"cannot read this TorchScript": zipped(t, "net/constants.pkl", []byte("junk")),
	} {
		_, err := loadBytes(data)
		require.ErrorContains(t, err, `model: load "net.pt": `)
		assert.ErrorContains(t, err, want)
	}
	_, err := model.Load("testdata")
	require.ErrorContains(t, err, "a folder")
	_, err = model.Load("absent.pt")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestBadOptionsAreRefused(t *testing.T) {
	balanced(t)
	for want, option := range map[string]model.Option{
		"unknown precision":     model.WithPrecision("fp4"),
		"torch.export.save":     model.WithPrecision(model.Int8),
		"at least 1":            model.WithBatching(0, 0),
		"stateful model cannot": model.WithBatching(8, 0),
	} {
		_, err := model.Load(scriptPath("counter"), option)
		assert.ErrorContains(t, err, want)
	}
}

func TestAModelNeedsNeitherItsFileNorItsLoader(t *testing.T) {
	balanced(t)
	want, path := scriptResults(t)["mlp"], filepath.Join(t.TempDir(), "net.bin")
	require.NoError(t, os.WriteFile(path, contents(t, scriptPath("mlp")), 0o600))
	loaded := make(chan *model.Model)
	for _, load := range []func() (*model.Model, error){
		func() (*model.Model, error) { return model.Load(path) },
		func() (*model.Model, error) { return loadBytes(contents(t, path)) },
	} {
		go func() {
			runtime.LockOSThread() // The thread ends with this goroutine.
			net, err := load()
			assert.NoError(t, err)
			loaded <- net
		}()
	}
	a, b := <-loaded, <-loaded
	require.NoError(t, os.WriteFile(path, []byte("replaced"), 0o600))

	m := ndtest.NewManager(t)
	x := ndarray.FromSlice(m, want.Input, want.Shape...)
	fromB := predict(t, b, m, x)
	require.NoError(t, b.Close())
	ndtest.AssertValues(t, want.Output, predict(t, a, m, x).Array(), 1e-5)
	require.NoError(t, a.Close())
	ndtest.AssertValues(t, want.Output, fromB.Array(), 1e-5)
}

func TestLoadRunsATracedModelSoThatNoCallerHasTo(t *testing.T) {
	if !testenv.InChild(t) {
		// oneDNN prints a line for each kernel that it compiles, which it does for each thread count.
		output, err := testenv.ChildCommand(t, "ONEDNN_VERBOSE=profile_create", "NDTORCH_INTRA_OP_THREADS=1").CombinedOutput()
		require.NoError(t, err, "%s", output)
		during, after, found := bytes.Cut(output, []byte("loaded\n"))
		require.True(t, found)
		assert.Contains(t, string(during), "ic3oc4_ih4")
		assert.NotContains(t, string(after), "cache_miss")
		return
	}
	net, m, want := open(t, scriptPath("conv_traced"), model.WithoutOptimization()), ndtest.NewManager(t), scriptResults(t)["conv_traced"]
	_, _ = os.Stdout.WriteString("loaded\n")
	for range 20 {
		predict(t, net, m, ndarray.FromSlice(m, want.Input, want.Shape...))
	}
}

func TestAForgottenModelIsFreedAndLogged(t *testing.T) {
	balanced(t)
	lines := captureLog(t)
	_, err := model.Load(scriptPath("counter"))
	require.NoError(t, err)
	require.Eventually(t, func() bool { runtime.GC(); return len(lines) > 0 }, time.Minute, time.Millisecond)
	assert.Regexp(t, "leak.*counter.pt", <-lines)
}

func TestANilModelIsAnError(t *testing.T) {
	for _, net := range []*model.Model{nil, {}} {
		_, errPredict := net.Predict(t.Context(), ndtest.NewManager(t))
		_, errClone := net.Clone()
		for _, err := range []error{errPredict, errClone, net.Close()} {
			require.ErrorContains(t, err, "nil or zero-value model")
		}
		assert.Zero(t, net.Signature())
	}
	_, err := open(t, scriptPath("mlp")).Predict(t.Context(), nil)
	require.ErrorContains(t, err, "nil or zero-value manager")
}
