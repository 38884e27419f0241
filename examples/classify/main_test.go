package main

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// colors returns a folder with those labels, and a model whose logits are the means of the three channels.
func colors(t *testing.T, labels string) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/colors")))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "labels.txt"), []byte(labels), 0o644))
	return folder
}

func orangePicture(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "orange.png")
	file, err := os.Create(path)
	require.NoError(t, err)
	require.NoError(t, png.Encode(file, image.NewPaletted(image.Rect(0, 0, 40, 30), color.Palette{color.RGBA{255, 153, 0, 255}})))
	require.NoError(t, file.Close())
	return path
}

func TestPrintsTheLikeliestLabels(t *testing.T) {
	picture := orangePicture(t)
	for _, labels := range []string{"red\ngreen\nblue\n", "red\r\ngreen\r\nblue"} {
		var out strings.Builder
		require.NoError(t, run(&out, colors(t, labels), []string{picture}))
		// The softmax of (1-0.485)/0.229, (0.6-0.456)/0.224 and (0-0.406)/0.225.
		assert.Equal(t, picture+"\n  82.10%  red\n  16.48%  green\n   1.43%  blue\n", out.String())
	}
}

func TestMistakesAreNamed(t *testing.T) {
	picture := []string{orangePicture(t)}
	assert.ErrorContains(t, run(io.Discard, t.TempDir(), picture), "export.py")
	assert.ErrorContains(t, run(io.Discard, colors(t, "red\ngreen\n"), picture), "3 classes, and labels.txt 2 lines")
	assert.ErrorContains(t, run(io.Discard, colors(t, "red\ngreen\nblue\n"), []string{"main.go"}), "main.go")
}
