package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type release struct {
	tree    string // some of the files of its commit
	record  string // what scripts/fixtures/release.sh recorded
	ndtorch string // today's command
}

func records(t *testing.T) []string {
	folders, err := filepath.Glob(filepath.Join(testenv.Root(), "internal/testing/release/testdata/releases/*"))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	return folders
}

func TestEachReleaseIsStillServed(t *testing.T) {
	testenv.DependOnSources()
	ndtorch := filepath.Join(t.TempDir(), "ndtorch")
	must(t, testenv.Root(), "go", "build", "-buildvcs=false", "-o", ndtorch, "./cmd/ndtorch")
	for _, record := range records(t) {
		t.Run(filepath.Base(record), func(t *testing.T) {
			r := release{t.TempDir(), record, ndtorch}
			must(t, r.tree, "tar", "-xzf", filepath.Join(record, "sources.tar.gz"))
			t.Run("its API is still there", r.testAPI)
			t.Run("its commands and flags are accepted", r.testCommands)
			t.Run("its examples build and run", r.testExamples)
			t.Run("its files of arrays open", r.testArrays)
			t.Run("its jobs give the same bytes", r.testJobs)
			t.Run("its runtime is refused with the fix", r.testRuntime)
		})
	}
}

// `make lint` checks that today's api.txt is true to the code.
func (r release) testAPI(t *testing.T) {
	today := map[string]bool{}
	for _, line := range lines(t, testenv.Root(), "api.txt") {
		today[line] = true
	}
	for _, line := range lines(t, r.tree, "api.txt") {
		assert.True(t, today[line], "gone from api.txt: %s", line)
	}
}

func (r release) testCommands(t *testing.T) {
	for _, line := range lines(t, r.record, "commands.txt") {
		// With --help nothing runs, but the flags are parsed. One that takes a value is known by asking for it.
		bare, takesValue := strings.CutSuffix(line, " VALUE")
		words := strings.Fields(bare)
		out, err := run(t, "", nil, r.ndtorch, append([]string{words[0], "--help"}, words[1:]...)...)
		if takesValue {
			assert.Contains(t, out, "flag needs an argument", line)
		} else if assert.NoError(t, err, "%s: %s", line, out) {
			assert.Contains(t, out, "Usage:\n  ndtorch "+words[0], line)
		}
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
