package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// childEnv holds the name of the test that a child process was started for.
const childEnv = "NDTORCH_TEST_CHILD"

// emulatorEnv names the program that runs what was built for another CPU.
const emulatorEnv = "NDTORCH_TEST_EMULATOR"

// Command returns a command for a program that was built for the same CPU as the test.
func Command(t *testing.T, program string, args ...string) *exec.Cmd {
	if emulator := os.Getenv(emulatorEnv); emulator != "" {
		program, args = emulator, append([]string{program}, args...)
	}
	return exec.CommandContext(t.Context(), program, args...)
}

// Child gives a test a process of its own, and so an engine that has not started.
// In that process it returns true. In the parent it runs the test again there,
// with env ("KEY=value") added, fails if that fails, and returns false.
//
//	if !testenv.Child(t, "NDTORCH_WORKERS=1") {
//		return
//	}
func Child(t *testing.T, env ...string) bool {
	t.Helper()
	if InChild(t) {
		return true
	}
	out, err := ChildCommand(t, env...).CombinedOutput()
	require.NoError(t, err, "in the child process:\n%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name(), "the child process did not run the test")
	return false
}

// InChild reports whether this process was started to run t.
func InChild(t *testing.T) bool {
	name := os.Getenv(childEnv)
	return name == t.Name() || strings.HasPrefix(name, t.Name()+"/")
}

// ChildCommand returns the command that Child would run, for tests that signal
// the child or judge its output and exit status themselves.
func ChildCommand(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	cmd := Command(t, self, "-test.v", "-test.timeout=10m", "-test.run="+strings.Join(levels, "/"))
	// The race detector otherwise sleeps for a second at every exit.
	cmd.Env = append(os.Environ(), childEnv+"="+t.Name(), "GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// ChildWithCapability is Child on an x86 CPU that is held back to "avx2" or "default". On Arm it skips the test.
func ChildWithCapability(t *testing.T, capability string) bool {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("only on x86 can the kernels be held back to an older instruction set")
	}
	return Child(t, "ATEN_CPU_CAPABILITY="+capability)
}
