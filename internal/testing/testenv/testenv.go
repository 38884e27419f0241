// Package testenv gives this repository's tests what they run on: the native
// runtime, child processes, Python and real models. It installs what is missing
// and never skips a test. It does not start the engine.
package testenv

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ndtorch/ndtorch/internal/setup/install"
)

// Main installs the runtime if need be, runs the tests and exits.
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
func Main(m *testing.M) {
	if err := Ensure(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot install the runtime for the tests: %v\n", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Ensure installs the runtime if need be. In a process started by Child it does
// nothing, since the parent may have set up a broken home on purpose.
func Ensure() error { return ensure() }

var ensure = sync.OnceValue(func() error {
	if os.Getenv(childEnv) != "" {
		return nil
	}
	_, err := install.Setup(context.Background(), install.Options{Progress: os.Stderr})
	return err
})

// Root returns the top folder of the repository.
func Root() string { return root }

// root is found at start, before a test can change the working folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cgo", "libtorch_wrapper.h")); err == nil {
			break
		}
	}
	return dir
}()

// DependOnSources is for tests that compile the repository in another process,
// which go test cannot see. Their cached results then expire with any Go file.
func DependOnSources() {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			_, _ = os.Stat(path) // go test records this
		}
		return nil
	})
}
