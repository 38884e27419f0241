package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// command is the path of today's ndtorch.
type command string

func TestTheCommandKeepsItsPromises(t *testing.T) {
	testenv.DependOnSources()
	path := filepath.Join(t.TempDir(), "ndtorch")
	must(t, testenv.Root(), "go", "build", "-buildvcs=false", "-o", path, "./cmd/ndtorch")
	c := command(path)
	t.Run("released commands and flags are accepted", c.testFlags)
	t.Run("released jobs give the same rows", func(t *testing.T) { eachRelease(t, "jobs.txt", c.testJobs) })
	t.Run("a half-finished job goes on", func(t *testing.T) { eachRelease(t, "stopped.txt", c.testStoppedJobs) })
	t.Run("a released runtime is refused with the fix", c.testRuntime)
}

func testdata(path ...string) string {
	return filepath.Join(testenv.Root(), "internal/testing/release/testdata", filepath.Join(path...))
}

// eachRelease runs a test on the folder of each release that has the named record.
func eachRelease(t *testing.T, name string, test func(t *testing.T, record string)) {
	paths, err := filepath.Glob(testdata("releases", "*", name))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		record := filepath.Dir(path)
		t.Run(filepath.Base(record), func(t *testing.T) { test(t, record) })
	}
}

// run returns all that a program printed. The variables in env are added to ours.
func run(t *testing.T, dir string, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func must(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	out, err := run(t, dir, nil, name, args...)
	require.NoError(t, err, "%s %v:\n%s", name, args, out)
	return out
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	require.NotEmpty(t, data)
	return string(data)
}

func lines(t *testing.T, path ...string) []string {
	return strings.Split(strings.TrimSpace(read(t, path...)), "\n")
}

func write(t *testing.T, text string, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
}
