package testenv

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

// Python returns an interpreter that has PyTorch: $NDTORCH_PYTHON, or else the
// packages of scripts/ci/python.txt, installed into the cache on first use. Tests
// that call it have the build tag "models".
func Python(t testing.TB) string {
	t.Helper()
	if python := os.Getenv("NDTORCH_PYTHON"); python != "" {
		return python
	}
	list, err := os.ReadFile(filepath.Join(Root(), "scripts", "ci", "python.txt"))
	require.NoError(t, err)
	specs := regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(string(list), -1)
	cache, err := home.CacheRoot()
	require.NoError(t, err)
	prefix, err := install.Store{Dir: cache, Progress: os.Stderr}.Conda(t.Context(), "python", specs...)
	require.NoError(t, err, "install Python PyTorch, or name an interpreter with $NDTORCH_PYTHON")
	return filepath.Join(prefix, "bin", "python")
}

// Models returns the folder that "scripts/SCRIPT.py FOLDER ARGS..." fills. It is
// named SCRIPT[-ARG...], under $NDTORCH_MODELS or else .models/. The script runs
// only if it, or a script that it imports, has changed since the folder was made.
func Models(t testing.TB, script string, args ...string) string {
	t.Helper()
	root, err := filepath.Abs(cmp.Or(os.Getenv("NDTORCH_MODELS"), filepath.Join(Root(), ".models")))
	require.NoError(t, err)
	name := strings.ReplaceAll(strings.Join(append([]string{script}, args...), "-"), "/", "_")
	path := filepath.Join(Root(), "scripts", script+".py")
	require.FileExists(t, path)
	sum := sha256.Sum256(sourceWithImports(path, map[string]bool{}))

	python := Python(t)
	store := install.Store{Dir: root, Progress: os.Stderr}
	dir, err := store.GetVersion(t.Context(), name, hex.EncodeToString(sum[:])+" "+python, func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		out, err := Script(t, script, append([]string{dir}, args...)...).CombinedOutput()
		return errors.Wrapf(err, "%s failed:\n%s", path, out)
	})
	require.NoError(t, err)
	return dir
}

// Script returns the command that runs one of the Python scripts, such as "export/aoti".
// The scripts import one another, so each runs as a module, from the top of the repository.
func Script(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	module := "scripts." + strings.ReplaceAll(script, "/", ".")
	cmd := exec.CommandContext(t.Context(), Python(t), append([]string{"-m", module}, args...)...)
	cmd.Dir = Root()
	return cmd
}

var pythonImport = regexp.MustCompile(`(?m)^from (scripts[\w.]+)`)

// sourceWithImports joins a script with the scripts that it imports.
func sourceWithImports(path string, seen map[string]bool) []byte {
	source, err := os.ReadFile(path)
	if err != nil || seen[path] {
		return nil
	}
	seen[path] = true
	parts := [][]byte{source}
	for _, match := range pythonImport.FindAllSubmatch(source, -1) {
		parts = append(parts, sourceWithImports(filepath.Join(Root(), strings.ReplaceAll(string(match[1]), ".", "/")+".py"), seen))
	}
	return bytes.Join(parts, nil)
}

// UseSentenceTransformers lets the test's scripts import that package. It is installed by itself, since
// conda-forge's recipe forbids the transformers 5 of the other tests, which the package supports.
func UseSentenceTransformers(t testing.TB) {
	t.Helper()
	prefix := Conda(t, "sentence-transformers", "--no-deps", "python=3.13", "sentence-transformers=5.3.0")
	t.Setenv("PYTHONPATH", filepath.Join(prefix, "lib", "python3.13", "site-packages"))
}

// UseTimm lets them import timm and torchvision too, until the test ends. Those are kept apart, since transformers prepares
// images in another way wherever it finds torchvision. conda-forge has none for this PyTorch.
func UseTimm(t testing.TB) {
	t.Helper()
	cache, err := home.CacheRoot()
	require.NoError(t, err)
	packages := []string{"timm==1.1.0", "torchvision==0.29.2"}
	dir, err := install.Store{Dir: cache, Progress: os.Stderr}.GetVersion(t.Context(), "timm", strings.Join(packages, " "), func(dir string) error {
		out, err := exec.CommandContext(t.Context(), Python(t), append([]string{"-m", "pip", "install", "--no-deps", "--target", dir}, packages...)...).CombinedOutput()
		return errors.Wrapf(err, "pip failed:\n%s", out)
	})
	require.NoError(t, err)
	t.Setenv("PYTHONPATH", strings.TrimSuffix(dir+":"+os.Getenv("PYTHONPATH"), ":"))
}

// Conda returns a prefix in the cache that holds some of conda-forge's packages.
func Conda(t testing.TB, name string, specs ...string) string {
	t.Helper()
	cache, err := home.CacheRoot()
	require.NoError(t, err)
	prefix, err := install.Store{Dir: cache, Progress: os.Stderr}.Conda(t.Context(), name, specs...)
	require.NoError(t, err)
	return prefix
}
