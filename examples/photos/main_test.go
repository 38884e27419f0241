package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheNearestPhotoComesFirst(t *testing.T) {
	model, folder := filepath.Join(testenv.Root(), "pipeline", "testdata", "clip"), t.TempDir()
	want := reference.PipelineResults(t, model)
	var out strings.Builder
	require.ErrorContains(t, search(t.Context(), &out, model, folder, want.Texts[0]), "has no photos")

	require.NoError(t, os.CopyFS(folder, os.DirFS(model)))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "damaged.JPG"), []byte("no photo"), 0o644))
	var lines []string
	for i, name := range want.Images {
		lines = append(lines, fmt.Sprintf("%.3f %q\n", cosine(want.ImageVectors[i], want.Vectors[0]), name))
	}
	if cosine(want.ImageVectors[0], want.Vectors[0]) < cosine(want.ImageVectors[1], want.Vectors[0]) {
		slices.Reverse(lines)
	}
	require.NoError(t, search(t.Context(), &out, model, folder, want.Texts[0]))
	assert.Equal(t, strings.Join(lines, ""), out.String())
}
