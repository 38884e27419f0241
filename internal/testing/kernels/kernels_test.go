// Package kernels tests the table of kernels in cgo/kernels.
package kernels

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// built returns the folder with the programs of a CMake project.
func built(t *testing.T, project string) string {
	source, err := filepath.Abs(project)
	require.NoError(t, err)
	_, err = os.ReadDir(source) // go test records this, so a cached result expires with the project.
	require.NoError(t, err)
	work := t.TempDir()
	require.NoError(t, install.BuildProject(t.Context(), work, source))
	return filepath.Join(work, "build")
}

// With -v it prints each model's figures.
func TestManyThreadsGetEvenShares(t *testing.T) {
	programs := built(t, "testdata/simulation")
	for _, name := range []string{"products", "convolutions", "attention"} {
		t.Run(name, func(t *testing.T) {
			out, err := testenv.Command(t, filepath.Join(programs, name)).CombinedOutput()
			t.Logf("\n%s", out)
			require.NoError(t, err)
		})
	}
}

func TestEveryVariantMatchesTheReference(t *testing.T) {
	programs := built(t, "testdata")
	runChecks(t, filepath.Join(programs, "tester"))
	runChecks(t, filepath.Join(programs, "attention_tester"))
}

// runChecks runs each check that a program lists.
func runChecks(t *testing.T, tester string) {
	list, err := testenv.Command(t, tester).Output()
	require.NoError(t, err)
	require.NotEmpty(t, list, "the tester lists no variant")
	for line := range strings.Lines(string(list)) {
		name, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		t.Run(name, func(t *testing.T) {
			if state == "unusable" {
				t.Skip("this CPU lacks the instructions")
			}
			out, err := testenv.Command(t, tester, name).CombinedOutput()
			require.NoError(t, err, "%s", out)
		})
	}
}

func TestLibtorchsCapabilityHoldsTheKernelsBack(t *testing.T) {
	for capability, want := range map[string][]string{"default": {"", "", ""}, "avx2": {"avx2", "", int8WithAVX2()}} {
		t.Run(capability, func(t *testing.T) {
			if !testenv.InChild(t) && chosen(t)[0] == "" {
				t.Skip("this CPU has no kernels")
			}
			if testenv.ChildWithCapability(t, capability) {
				assert.Equal(t, want, chosen(t))
			}
		})
	}
}

func TestTheKernelsSuitTheCPU(t *testing.T) {
	var want []string
	switch x := cpu.X86; {
	case cpu.ARM64.HasI8MM:
		want = []string{"neon", "neoni8mm"}
	case cpu.ARM64.HasASIMDDP:
		want = []string{"neon", "neondot"}
	case runtime.GOARCH == "arm64":
		want = []string{"neon", "neon"}
	case x.HasAVX512BW && x.HasAVX512VNNI:
		want = []string{"avx512", "avx512vnni"}
	case x.HasAVX512BW:
		want = []string{"avx512", "avx512"}
	case x.HasAVX2:
		want = []string{"avx2", int8WithAVX2()}
	default:
		want = []string{"", ""}
	}
	if testenv.Child(t, "ATEN_CPU_CAPABILITY="+map[bool]string{true: "avx512"}[cpu.X86.HasAVX512BW]) {
		names := chosen(t)
		assert.Equal(t, want, []string{names[0], names[2]})
	}
}

func int8WithAVX2() string {
	if cpu.X86.HasAVXVNNI {
		return "avx2vnni"
	}
	return "avx2"
}

// chosen names the kernels for float32, bfloat16 and int8.
func chosen(t *testing.T) []string {
	t.Helper()
	_, err := engine.Get()
	require.NoError(t, err)
	return []string{native.KernelsFor(tensor.AsExported), native.KernelsFor(tensor.InBFloat16), native.KernelsFor(tensor.InInt8)}
}
