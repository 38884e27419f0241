//go:build !windows

package atomicfile

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func create(t *testing.T, path, content string) *File {
	f, err := Create(path)
	require.NoError(t, err)
	_, err = f.WriteString(content)
	require.NoError(t, err)
	return f
}

func namesBeside(t *testing.T, path string) (names []string) {
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestCreateRemovesWhatDeadWritersLeftAndSparesTheLiving(t *testing.T) {
	path := filepath.Join(t.TempDir(), "y.npy")
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), ".y.npy2024"), nil, 0o600))
	var dead []*File
	for range 20 {
		dead = append(dead, create(t, path, "dead"))
	}
	live := create(t, path, "live")
	for _, f := range dead {
		require.NoError(t, f.Close()) // as the system does for a process that is killed
	}
	require.NoError(t, create(t, path, "next").CloseAtomicallyReplace())
	assert.Equal(t, []string{filepath.Base(live.Name()), ".y.npy2024", "y.npy"}, namesBeside(t, path))

	require.NoError(t, live.CloseAtomicallyReplace())
	require.NoError(t, live.Cleanup())
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "live", string(data))
}

func TestAWriterWhoseFileWasRemovedLeavesItsSuccessorAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "y.npy")
	first := create(t, path, "first")
	require.NoError(t, os.Remove(first.Name()))
	second := create(t, path, "half")
	require.Error(t, first.CloseAtomicallyReplace())
	require.NoError(t, first.Cleanup())
	assert.NoFileExists(t, path)
	require.NoError(t, second.CloseAtomicallyReplace())
}

func TestManyWritersOfOneFileAllFinish(t *testing.T) {
	path := filepath.Join(t.TempDir(), "y.npy")
	var writers sync.WaitGroup
	for _, letter := range "abcdefgh" {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, create(t, path, strings.Repeat(string(letter), 3)).CloseAtomicallyReplace())
				data, err := os.ReadFile(path)
				assert.NoError(t, err)
				assert.Len(t, data, 3)
			}
		})
	}
	writers.Wait()
	assert.Equal(t, []string{"y.npy"}, namesBeside(t, path))
}
