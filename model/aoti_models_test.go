//go:build models

package model_test

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func packagePath(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(testenv.Models(t, "export/aoti"), name+".pt2")
}

// editedPackage returns a copy of a package in which edit has changed the entries with a suffix.
func editedPackage(t *testing.T, path, suffix string, edit func([]byte) []byte) string {
	t.Helper()
	r, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer r.Close()
	var edited bytes.Buffer
	w := zip.NewWriter(&edited)
	for _, f := range r.File {
		from, err := f.Open()
		require.NoError(t, err)
		data, err := io.ReadAll(from)
		require.NoError(t, err)
		if strings.HasSuffix(f.Name, suffix) {
			data = edit(data)
		}
		to, err := w.CreateHeader(&zip.FileHeader{Name: f.Name})
		require.NoError(t, err)
		_, err = to.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	path = filepath.Join(t.TempDir(), "edited.pt2")
	require.NoError(t, os.WriteFile(path, edited.Bytes(), 0o600))
	return path
}

func replacing(pattern, with string) func([]byte) []byte {
	return func(data []byte) []byte { return regexp.MustCompile(pattern).ReplaceAllLiteral(data, []byte(with)) }
}

func TestPackagesMatchPython(t *testing.T) {
	reference.File(t, packagePath(t, "scorer"), 1e-5)
	reference.File(t, packagePath(t, "counter"), 1e-5)
	reference.File(t, packagePath(t, "layouts"), 1e-5)
	assertServesManyCallers(t, packagePath(t, "scorer"))
}

func TestPackageStateTakesTurnsAndClonesStartAfresh(t *testing.T) {
	assertCountsAlone(t, packagePath(t, "counter"))
}

func TestPackageRefusesBadInputsAndGoesOn(t *testing.T) {
	m := ndtest.NewManager(t)
	net := open(t, packagePath(t, "scorer"))
	x, ids := m.Ones(ndarray.Float32, 2, 4), ndarray.FromSlice(m, []int64{0, 4})
	for want, inputs := range map[string][]any{
		`input "ids" is missing`:                   {x},
		"got an array float64[2 4]":                {x.To(ndarray.Float64), ids},
		"got an array float32[8]":                  {x.Reshape(8), ids},
		"input_0.shape[1] is 2 and must be 4":      {x.Reshape(4, 2), ids},
		"is 65 and must be at most 64":             {m.Ones(ndarray.Float32, 65, 4), m.Zeros(ndarray.Int64, 65)},
		"ids.shape[0] is 3 and must equal input_0": {x, m.Zeros(ndarray.Int64, 3)},
		"index out of bounds":                      {x, ndarray.FromSlice(m, []int64{0, 5})},
	} {
		_, err := net.Predict(t.Context(), m, inputs...)
		assert.ErrorContains(t, err, want)
	}
	_, err := net.Predict(t.Context(), m, x, ids)
	assert.NoError(t, err)
}

func TestPackageRefusesWhatItsCodeWouldMisread(t *testing.T) {
	m := ndtest.NewManager(t)
	net := open(t, packagePath(t, "layouts"))
	ones := func(shape ...int) *ndarray.NDArray { return m.Ones(ndarray.Float32, shape...) }
	for want, inputs := range map[string][]any{
		"its example was an expanded view": {ones(2, 3, 4), m.Arange(ndarray.Float32, 0, 12, 1).Reshape(3, 4), ones(8), ones(15)},
		"is 16 and must equal":             {ones(2, 3, 4), ones(3, 4), ones(8), ones(16)},
		"Mod(":                             {ones(2, 3, 4), ones(3, 4), ones(10), ones(19)},
	} {
		_, err := net.Predict(t.Context(), m, inputs...)
		assert.ErrorContains(t, err, want)
	}
}

func TestPackageTakesViewsAsInputs(t *testing.T) {
	m := ndtest.NewManager(t)
	net, ids := open(t, packagePath(t, "scorer")), ndarray.FromSlice(m, []int64{3, 1})
	want, err := net.Predict(t.Context(), m, ndarray.FromSlice(m, []float32{1, 3, 5, 7, 2, 4, 6, 8}, 2, 4), ids)
	require.NoError(t, err)
	got, err := net.Predict(t.Context(), m, ndarray.FromSlice(m, []float32{1, 2, 3, 4, 5, 6, 7, 8}, 4, 2).Transpose(0, 1), ids)
	require.NoError(t, err)
	require.NoError(t, net.Close()) // Results outlive the model.
	ndtest.AssertEqual(t, want.Key("scores").Array(), got.Key("scores").Array())
}

func TestPackagesLoadAtOnceAndLeaveNoFiles(t *testing.T) {
	scorer := packagePath(t, "scorer")
	paths := []string{
		scorer,
		packagePath(t, "counter"),
		editedPackage(t, scorer, ".so", replacing(`libtorch_cpu\.so`, "libmissing_x.so")),
		editedPackage(t, scorer, ".so", func(library []byte) []byte { return library[:100] }),
	}
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	var group sync.WaitGroup
	for worker := range 16 {
		group.Go(func() {
			for i := range 7 {
				which := (worker + i) % len(paths)
				if net, err := model.Load(paths[which]); which >= 2 {
					assert.Error(t, err)
				} else if assert.NoError(t, err) {
					assert.NoError(t, net.Close())
				}
			}
		})
	}
	group.Wait()
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestPackageForAnotherMachineIsRefused(t *testing.T) {
	scorer := packagePath(t, "scorer")
	for want, path := range map[string]string{
		"this CPU lacks (VSX)":      editedPackage(t, scorer, "_metadata.json", replacing(`"AOTI_CPU_ISA": "[^"]*"`, `"AOTI_CPU_ISA": "VSX"`)),
		"this CPU lacks (AVX512ER)": editedPackage(t, scorer, ".so", replacing(`-fno-omit-frame-pointer`, `-mavx512er             `)),
		"linux on s390x":            editedPackage(t, scorer, "_metadata.json", replacing(`x86_64|aarch64`, "s390x")),
		`compiled for "cuda"`:       editedPackage(t, scorer, "_metadata.json", replacing(`"cpu"`, `"cuda"`)),
	} {
		_, err := model.Load(path)
		assert.ErrorContains(t, err, want)
	}
}
