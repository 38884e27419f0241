package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && slices.Contains([]string{"bench", "chat", "serve"}, os.Args[1]) { // bench and some tests start this executable
		main()
	}
	testenv.Main(m)
}

// ndtorch runs one command line in this process.
func ndtorch(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	status = execute(t.Context(), args, &out, &errs)
	return out.String(), errs.String(), status
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	for line, want := range map[string]string{
		"":                "name a command",
		"setpu":           "Did you mean this?\n\tsetup",
		"setup --libtoch": "unknown flag: --libtoch",
		"setup --home":    "needs an argument",
		"doctor now":      `"now"`,
		"bundle":          "accepts 1 arg",
	} {
		stdout, stderr, status := ndtorch(t, strings.Fields(line)...)
		assert.Equal(t, exitUsage, status, line)
		assert.Contains(t, stderr, want)
		assert.Contains(t, stderr, "--help")
		assert.Empty(t, stdout, line)
	}
}

func TestEveryCommandShowsExamples(t *testing.T) {
	for _, newCommand := range commands {
		name := newCommand().Name()
		stdout, _, status := ndtorch(t, name, "--help")
		assert.Zero(t, status, name)
		assert.Regexp(t, `(?s)Examples:.*ndtorch `+name, stdout)
	}
}

func TestSetupDoesNothingWhenUpToDate(t *testing.T) {
	t.Setenv("PATH", "")
	stdout, stderr, status := ndtorch(t, "setup")
	assert.Zero(t, status)
	assert.Contains(t, stdout, "Up to date")
	assert.Empty(t, stderr)
}

func TestFailureExitsWithOne(t *testing.T) {
	stdout, stderr, status := ndtorch(t, "setup", "--torch-version", "1.13.1")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "ndtorch setup: libtorch 1.13.1 is not supported: ndtorch needs 2.10 to 2.14")
	assert.Empty(t, stdout)
}
