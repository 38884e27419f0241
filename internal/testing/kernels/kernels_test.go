// Package kernels tests the table of kernels in cgo/kernels.
package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEveryVariantMatchesTheReference(t *testing.T) {
	source, err := filepath.Abs("testdata")
	require.NoError(t, err)
	_, err = os.ReadDir(source) // go test records this, so a cached result expires with the tester.
	require.NoError(t, err)
	work := t.TempDir()
	require.NoError(t, install.BuildProject(t.Context(), work, source))
	tester := filepath.Join(work, "build", "tester")

	list, err := exec.CommandContext(t.Context(), tester).Output()
	require.NoError(t, err)
	if len(list) == 0 {
		require.NotEqual(t, "amd64", runtime.GOARCH, "the tester lists no variant")
		t.Skipf("there are no kernels for %s", runtime.GOARCH)
	}
	for line := range strings.Lines(string(list)) {
		name, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		t.Run(name, func(t *testing.T) {
			if state == "unusable" {
				t.Skip("this CPU lacks the instructions")
			}
			out, err := exec.CommandContext(t.Context(), tester, name).CombinedOutput()
			require.NoError(t, err, "%s", out)
		})
	}
}

func TestLibtorchsCapabilityHoldsTheKernelsBack(t *testing.T) {
	for capability, want := range map[string][]string{"default": {"", "", ""}, "avx2": {"avx2", "", "avx2"}} {
		t.Run(capability, func(t *testing.T) {
			if !testenv.InChild(t) && chosen(t)[0] == "" {
				t.Skip("this CPU has no kernels")
			}
			if testenv.Child(t, "ATEN_CPU_CAPABILITY="+capability) {
				assert.Equal(t, want, chosen(t))
			}
		})
	}
}

// chosen names the kernels for float32, bfloat16 and int8.
func chosen(t *testing.T) []string {
	t.Helper()
	_, err := engine.Get()
	require.NoError(t, err)
	return []string{native.KernelsFor(tensor.AsExported), native.KernelsFor(tensor.InBFloat16), native.KernelsFor(tensor.InInt8)}
}
