package install

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// machine is a made-up machine on which setup takes milliseconds: an empty cache,
// scripts in place of the build tools, and a loopback server in place of PyTorch's.
// The real tools and the real libtorch are used by every other package's TestMain.
type machine struct {
	*testing.T
	dir, bin string
	serve    http.HandlerFunc
}

var realPath = os.Getenv("PATH")

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, dir: filepath.Join(t.TempDir(), "a folder [1]"), serve: http.NotFound}
	m.bin = filepath.Join(m.dir, "bin")
	built := string(sharedLibrary(t, "f__cxx11"))
	for _, name := range []string{"built", "images", "sound", "resample"} {
		m.write(name+".so", built)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { m.serve(w, r) }))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"PATH": m.bin, "XDG_CACHE_HOME": filepath.Join(m.dir, "cache"), "MACHINE": m.dir,
		MirrorEnv: server.URL, LibtorchEnv: "", home.Env: "", "CXX": "", "CXXFLAGS": "",
	} {
		t.Setenv(name, value)
	}
	m.tool("c++", "")
	m.tool("make", "")
	m.tool("ldd", "")
	m.cmake("")
	return m
}

func (m *machine) write(name, content string) string {
	path := filepath.Join(m.dir, name)
	require.NoError(m, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// tool puts a script on PATH that logs its arguments and then runs body.
func (m *machine) tool(name, body string) {
	m.write("bin/"+name, fmt.Sprintf("#!/bin/sh\nPATH='%s'\necho \"%s $*\" >> \"$MACHINE/log\"\n%s\n", realPath, name, body))
}

// cmake installs a CMake that runs beforeBuild and then makes the wrapper.
func (m *machine) cmake(beforeBuild string) {
	m.tool("cmake", `case $1 in
--version) echo "cmake version 3.25.1";;
--build) `+beforeBuild+`
  mkdir build && cp "$MACHINE/built.so" build/libndtorch.so
  for addon in images sound resample; do
    [ ! -e "$MACHINE/$addon.so" ] || cp "$MACHINE/$addon.so" build/libndtorch_$addon.so
  done;;
esac`)
}

// conda installs a client that copies the folder from into the prefix.
func (m *machine) conda(name, from string) { m.tool(name, fmt.Sprintf(`cp -r '%s' "$4"`, from)) }

func (m *machine) remove(tool string) { require.NoError(m, os.Remove(filepath.Join(m.bin, tool))) }

// calls counts how often text appears in the tools' log.
func (m *machine) calls(text string) int {
	log, _ := os.ReadFile(filepath.Join(m.dir, "log"))
	return strings.Count(string(log), text)
}

// fetches counts a conda client's calls about libtorch.
func (m *machine) fetches(client string) int {
	log, _ := os.ReadFile(filepath.Join(m.dir, "log"))
	return len(regexp.MustCompile(`(?m)^`+client+` .* libtorch\b`).FindAll(log, -1))
}

func (m *machine) libtorch(name, version string) string {
	n := strings.Split(version, ".")
	m.write(name+"/include/torch/headeronly/version.h", fmt.Sprintf(
		"#define TORCH_VERSION_MAJOR %s\n#define TORCH_VERSION_MINOR %s\n#define TORCH_VERSION_PATCH %s\n", n[0], n[1], n[2]))
	m.write(name+"/include/ATen/ATen.h", "")
	m.write(name+"/lib/libtorch_cpu.so", "")
	m.write(name+"/lib/libc10.so", string(sharedLibrary(m.T, "f__cxx11")))
	return filepath.Join(m.dir, name)
}

// archive returns a zip laid out as PyTorch's, with whatever more adds to it.
func (m *machine) archive(version string, more func(*zip.Writer)) []byte {
	var buffer bytes.Buffer
	w := zip.NewWriter(&buffer)
	require.NoError(m, w.AddFS(os.DirFS(filepath.Dir(m.libtorch("archive/libtorch", version)))))
	if more != nil {
		more(w)
	}
	require.NoError(m, w.Close())
	return buffer.Bytes()
}

func (m *machine) serveBytes(data []byte) {
	m.serve = func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func (m *machine) addEntry(w *zip.Writer, name, content string, mode fs.FileMode) {
	header := &zip.FileHeader{Name: name}
	header.SetMode(mode)
	entry, err := w.CreateHeader(header)
	require.NoError(m, err)
	_, err = entry.Write([]byte(content))
	require.NoError(m, err)
}

func (m *machine) mustSetup(opts Options) Result {
	m.Helper()
	result, err := Setup(m.Context(), opts)
	require.NoError(m, err)
	require.FileExists(m, home.Library(result.Home))
	return result
}

func (m *machine) setupError(opts Options) error {
	_, err := Setup(m.Context(), opts)
	return err
}

var (
	compiler, _ = exec.LookPath("c++")
	libraries   sync.Map
)

// sharedLibrary compiles a library that exports one symbol.
func sharedLibrary(t *testing.T, symbol string) []byte {
	if data, ok := libraries.Load(symbol); ok {
		return data.([]byte)
	}
	path := filepath.Join(t.TempDir(), "lib.so")
	cmd := exec.Command(compiler, "-shared", "-nostdlib", "-x", "c++", "-", "-o", path)
	cmd.Env = []string{"PATH=" + realPath}
	cmd.Stdin = strings.NewReader(`extern "C" void ` + symbol + "() {}")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	libraries.Store(symbol, data)
	return data
}
