package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tools/opgen/recording"
)

const folder = "../../../ndarray"

func TestGeneratedFilesAreCurrent(t *testing.T) {
	operators, err := parseTable(table)
	require.NoError(t, err)
	files, err := emit(operators)
	require.NoError(t, err)
	paths, err := filepath.Glob(filepath.Join(folder, "ops_*_gen.go"))
	require.NoError(t, err)
	require.Len(t, paths, len(files))
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(files[filepath.Base(path)]), string(source), "run go generate ./ndarray")
	}
}

func TestAnOperatorWithoutCasesIsRefused(t *testing.T) {
	operators, err := parseTable(table)
	require.NoError(t, err)
	recorded, err := recording.Read(filepath.Join(folder, recording.Path))
	require.NoError(t, err)
	require.NoError(t, checkCoverage(operators, recorded.Cases))

	for message, drop := range map[string]func(recording.Case) bool{
		"Relu has no case":            func(recording.Case) bool { return true },
		"Relu has cases of one dtype": func(c recording.Case) bool { return c.DType != "float32" },
		"Relu lacks":                  func(c recording.Case) bool { return c.Form == "strided" },
	} {
		cases := slices.DeleteFunc(slices.Clone(recorded.Cases), func(c recording.Case) bool { return c.Name == "Relu" && drop(c) })
		assert.ErrorContains(t, checkCoverage(operators, cases), message)
	}
}

func TestAWrongEntryIsRefused(t *testing.T) {
	for entry, message := range map[string]string{
		"a.Relu() relu(a)\n    doc":      "operators.txt:1",
		"a.Relu() = relu(a)":             "doc comment",
		"a.Relu() = relu(a, b)\n    doc": "b is neither",
	} {
		operators, err := parseTable(entry)
		if err == nil {
			_, err = emit(operators)
		}
		assert.ErrorContains(t, err, message)
	}
}
