package bundle

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

func write(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// smallRuntime installs a runtime of empty libraries, linked to one another as
// the real ones are. internal/testing/deploy bundles and runs the real one.
func smallRuntime(t *testing.T) (dir, prefix string) {
	dir, prefix = t.TempDir(), t.TempDir()
	lib := filepath.Join(prefix, "lib")
	link := func(path, rpath string, needs ...string) {
		write(t, path, "")
		args := []string{"-shared", "-x", "c", os.DevNull, "-o", path, "-L" + lib, "-Wl,--no-as-needed,-rpath," + rpath}
		out, err := exec.Command("cc", append(args, needs...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	link(filepath.Join(lib, "libomp.so"), "$ORIGIN")
	require.NoError(t, os.Symlink("libomp.so", filepath.Join(lib, "libgomp.so.1")))
	link(filepath.Join(lib, "libmkl_core.so.3"), "$ORIGIN", "-l:libgomp.so.1")
	link(filepath.Join(lib, "libtorch_cpu.so"), "$ORIGIN", "-l:libmkl_core.so.3", "-lomp")
	link(home.Library(dir), "$ORIGIN:"+lib, "-ltorch_cpu")
	for _, name := range []string{"libmkl_avx2.so.3", "libmkl_vml_def.so.3", "libmkl_scalapack_lp64.so.2", "libtorch_python.so"} {
		write(t, filepath.Join(lib, name), "")
	}

	cache := t.TempDir()
	write(t, filepath.Join(cache, "info/licenses/LICENSE"), "the text")
	write(t, filepath.Join(prefix, "conda-meta/libtorch.json"), `{"name": "libtorch", "version": "2.14.1", "license": "BSD-3-Clause",
		"files": ["lib/libtorch_cpu.so", "lib/libomp.so"], "extracted_package_dir": "`+cache+`"}`)
	write(t, filepath.Join(prefix, "conda-meta/mkl.json"), `{"name": "mkl", "extracted_package_dir": "/cleaned",
		"files": ["lib/libmkl_core.so.3", "lib/libmkl_avx2.so.3", "lib/libmkl_vml_def.so.3"]}`)
	manifest := home.Manifest{SourceHash: home.SourceHash(), Libtorch: prefix, Fingerprint: install.Fingerprint(prefix)}
	require.NoError(t, manifest.Write(dir))
	return dir, prefix
}

func TestBundleHoldsWhatIsLoadedAndNoMore(t *testing.T) {
	from, prefix := smallRuntime(t)
	result, err := Create(t.Context(), from, t.TempDir())
	require.NoError(t, err)
	lib := filepath.Join(result.Dir, "lib")
	assert.Equal(t, "libgomp.so.1 libmkl_avx2.so.3 libmkl_core.so.3 libmkl_vml_def.so.3 libndtorch.so libomp.so libtorch_cpu.so",
		strings.ReplaceAll(strings.Join(glob(lib, "*"), " "), lib+"/", ""))

	omp, err := os.Stat(filepath.Join(lib, "libomp.so"))
	require.NoError(t, err)
	gomp, err := os.Stat(filepath.Join(lib, "libgomp.so.1"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(omp, gomp), "there must be one OpenMP")

	assert.FileExists(t, filepath.Join(result.Dir, "licenses/libtorch/LICENSE"))
	assert.ElementsMatch(t, []string{"libmkl_avx2.so.3", "libmkl_core.so.3", "libmkl_vml_def.so.3"}, result.Unlicensed)

	require.NoError(t, os.Remove(filepath.Join(lib, "libtorch_cpu.so")))
	_, err = install.Linkage(t.Context(), home.Library(result.Dir))
	assert.ErrorContains(t, err, "not found", "a bundle must not fall back on %s", prefix)
}

func TestOnlyAnEarlierBundleIsReplaced(t *testing.T) {
	from, _ := smallRuntime(t)
	dir := t.TempDir()
	first, err := Create(t.Context(), from, dir)
	require.NoError(t, err)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Create(cancelled, from, dir)
	require.Error(t, err)
	again, err := Create(t.Context(), first.Dir, dir) // from itself, as an ndtorch binary in dir would
	require.NoError(t, err)
	assert.Equal(t, first.Bytes, again.Bytes)
	assert.Equal(t, []string{first.Dir}, glob(dir, "*"))

	notes := filepath.Join(t.TempDir(), home.BundleDir, "notes.txt")
	write(t, notes, "mine")
	_, err = Create(t.Context(), from, filepath.Dir(filepath.Dir(notes)))
	assert.ErrorContains(t, err, "is not a bundle")
	assert.FileExists(t, notes)
}
