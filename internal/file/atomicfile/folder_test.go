//go:build !windows

package atomicfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// eachPlace gives a test a path with nothing at it, and then one with an empty folder.
func eachPlace(t *testing.T, test func(t *testing.T, path string)) {
	t.Run("new", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "above", "out")) })
	t.Run("empty", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "out")
		require.NoError(t, os.Mkdir(path, 0o700))
		test(t, path)
	})
}

func begin(t *testing.T, path string, names ...string) *Folder {
	f, err := CreateFolder(path)
	require.NoError(t, err)
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(f.Dir, name), []byte("new"), 0o644))
	}
	return f
}

func TestAFolderTakesThePlaceOfOneWhoseWriterDied(t *testing.T) {
	eachPlace(t, func(t *testing.T, path string) {
		dead := begin(t, path, "stale")
		_, err := CreateFolder(path)
		require.ErrorContains(t, err, "another process")
		require.NoError(t, dead.held.Close())

		f := begin(t, path, "a", "b")
		assert.NoFileExists(t, filepath.Join(path, "a"))
		require.NoError(t, f.Commit("a"))
		f.Cleanup()
		assert.Equal(t, []string{"a", "b"}, namesIn(t, path))
		assert.Equal(t, []string{"out"}, namesIn(t, filepath.Dir(path)))
	})
}

func TestAFolderSparesFilesThatCameMeanwhile(t *testing.T) {
	eachPlace(t, func(t *testing.T, path string) {
		f := begin(t, path, "a", "b")
		require.NoError(t, os.MkdirAll(path, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(path, "a"), []byte("mine"), 0o644))
		require.ErrorContains(t, f.Commit("b"), "not an empty folder")
		f.Cleanup()
		assert.Equal(t, []string{"a"}, namesIn(t, path))
		assert.Equal(t, []string{"out"}, namesIn(t, filepath.Dir(path)))
		content, _ := os.ReadFile(filepath.Join(path, "a"))
		assert.Equal(t, "mine", string(content))
	})
}
