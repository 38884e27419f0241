package install

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (m *machine) slimLibtorch(name, version string) string {
	m.write(name+"/include/ATen/Config.h", "#define AT_MKLDNN_ENABLED() 1\n#define AT_MKL_ENABLED() 0\n")
	return m.libtorch(name, version)
}

// armLibtorch differs from this machine's only in the CPU that its library names.
func (m *machine) armLibtorch(name, version string) string {
	dir, library := m.slimLibtorch(name, version), bytes.Clone(sharedLibrary(m.T, "f__cxx11"))
	binary.LittleEndian.PutUint16(library[18:], uint16(elf.EM_AARCH64))
	m.write(name+"/lib/libc10.so", string(library))
	return dir
}

func onCPU(t *testing.T, name string) {
	before := arch
	t.Cleanup(func() { arch = before })
	arch = name
}

func TestARuntimeKeepsItsFlavorUntilAnotherIsAskedFor(t *testing.T) {
	m := newMachine(t)
	m.libtorch("mkl", PinnedVersion())
	m.slimLibtorch("generic", Slim.recipe().version)
	m.tool("micromamba", `case $8 in *mkl*) cp -r "$MACHINE/mkl" "$4";; *generic*) cp -r "$MACHINE/generic" "$4";; *) mkdir "$4";; esac`)

	full := m.mustSetup(Options{})
	assert.False(t, full.Slim)
	slim := m.mustSetup(Options{Flavor: Slim})
	assert.True(t, slim.Slim && slim.Built)
	assert.Equal(t, 1, m.calls("=cpu_generic* libblas=*=*openblas libopenblas=*=openmp*"))
	assert.False(t, m.mustSetup(Options{}).Built)

	require.NoError(t, os.RemoveAll(slim.Libtorch))
	assert.Equal(t, slim.Libtorch, m.mustSetup(Options{}).Libtorch, "a repair keeps the flavor")
	assert.Equal(t, full.Libtorch, m.mustSetup(Options{Flavor: Full}).Libtorch)
	assert.Equal(t, 3, m.fetches("micromamba"))
}

func TestSlimNeverGivesALibtorchWithMKL(t *testing.T) {
	m := newMachine(t)
	m.serve = func(http.ResponseWriter, *http.Request) { t.Error("the archive was asked for") }
	assert.ErrorContains(t, m.setupError(Options{Flavor: Slim}), "comes only from conda-forge")
	assert.ErrorContains(t, m.setupError(Options{Flavor: Slim, Libtorch: m.libtorch("mine", "2.13.0")}), "is full, with MKL; drop --slim")
	assert.True(t, m.mustSetup(Options{Libtorch: m.slimLibtorch("other", "2.13.0")}).Slim)
}

func TestOnArmEitherFlavorIsTheBuildWithoutMKL(t *testing.T) {
	onCPU(t, "arm64")
	m := newMachine(t)
	m.conda("micromamba", m.armLibtorch("generic", PinnedVersion()))
	assert.True(t, m.mustSetup(Options{Flavor: Full}).Slim)
	assert.False(t, m.mustSetup(Options{Flavor: Slim}).Built)
	assert.Equal(t, 1, m.calls("cpu_generic"))
}

func TestOnArmWithoutCondaLibtorchComesFromTheWheel(t *testing.T) {
	onCPU(t, "arm64")
	m := newMachine(t)
	var wheel bytes.Buffer
	w := zip.NewWriter(&wheel)
	require.NoError(t, w.AddFS(os.DirFS(filepath.Dir(m.armLibtorch("wheel/torch", "2.12.0")))))
	require.NoError(t, w.Close())
	m.serve = func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/torch-2.12.0%2Bcpu-cp312-cp312-manylinux_2_28_aarch64.whl", r.URL.EscapedPath())
		_, _ = w.Write(wheel.Bytes())
	}
	assert.Equal(t, "torch", filepath.Base(m.mustSetup(Options{TorchVersion: "2.12", Flavor: Slim}).Libtorch))
}

func TestALibtorchForAnotherCPUIsRefused(t *testing.T) {
	onCPU(t, "amd64")
	m := newMachine(t)
	assert.ErrorContains(t, m.setupError(Options{Libtorch: m.armLibtorch("mine", "2.13.0")}), "built for the CPU AARCH64, and this machine is linux/amd64")
}
