package release_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/manual"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestTheReleasedManualsCodeCompiles(t *testing.T) {
	checker := manual.NewChecker()
	for _, block := range manualBlocks(t) {
		assert.Empty(t, checker.Check(block))
	}
}

func manualBlocks(t *testing.T) []manual.Block {
	blocks := manual.GoBlocks("testdata/manual/code.md", read(t, "testdata/manual/code.md"))
	require.NotEmpty(t, blocks)
	return blocks
}

// The manual's one whole program prints the softmax of what model.pt2 makes of 64 zeros.
func TestTheReleasedManualsProgramRuns(t *testing.T) {
	testenv.DependOnSources()
	var programs []string
	for _, block := range manualBlocks(t) {
		if strings.HasPrefix(block.Code, "package main") {
			programs = append(programs, block.Code)
		}
	}
	require.Len(t, programs, 1, "add a way to run each program")
	dir := t.TempDir()
	write(t, programs[0], dir, "main.go")
	write(t, read(t, "testdata/models/times.pt"), dir, "model.pt2")
	program := filepath.Join(dir, "program")
	must(t, testenv.Root(), "go", "build", "-buildvcs=false", "-o", program, filepath.Join(dir, "main.go"))
	assert.Equal(t, "["+strings.Repeat("0.015625 ", 63)+"0.015625] <nil>\n", must(t, dir, program))
}

func (c command) testFlags(t *testing.T) {
	for _, line := range lines(t, "testdata/manual/commands.txt") {
		// With --help nothing runs, but the flags are parsed. One that takes a value is known by asking for it.
		bare, takesValue := strings.CutSuffix(line, " VALUE")
		words := strings.Fields(bare)
		out, err := run(t, "", nil, string(c), append([]string{words[0], "--help"}, words[1:]...)...)
		if takesValue {
			assert.Contains(t, out, "flag needs an argument", line)
		} else if assert.NoError(t, err, "%s: %s", line, out) {
			assert.Contains(t, out, "Usage:\n  ndtorch "+words[0], line)
		}
	}
}
