// Package home says where an installed runtime lives and which sources it must
// have been built from. The installer writes there and the engine reads there.
package home

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch"
)

const (
	// Env is the variable that names a runtime folder.
	Env = "NDTORCH_HOME"
	// BundleDir is the runtime folder that is looked for beside the executable.
	BundleDir = "ndtorch-runtime"
	// SetupCommand installs the runtime. Errors quote it.
	SetupCommand = "go run github.com/ndtorch/ndtorch/cmd/ndtorch setup"

	// LicenseFile and NoticesFile are embedded with the sources, for bundles.
	LicenseFile = "LICENSE"
	NoticesFile = "third_party/NOTICES.md"
)

// Library returns the path of the wrapper inside a runtime folder.
func Library(dir string) string { return filepath.Join(dir, "lib", "libndtorch.so") }

// SourceHash identifies the native sources that this program was built with.
var SourceHash = sync.OnceValue(func() string {
	sum := sha256.New()
	// Reading an embedded file cannot fail.
	_ = fs.WalkDir(ndtorch.Sources, ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && name != LicenseFile && name != NoticesFile {
			data, _ := ndtorch.Sources.ReadFile(name)
			_, _ = fmt.Fprintf(sum, "%s %d\n%s", name, len(data), data)
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)[:8])
})

// CacheRoot returns the folder that holds everything setup installs by default.
func CacheRoot() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", errors.Wrapf(err, "no cache folder; set %s", Env)
	}
	return filepath.Join(dir, "ndtorch"), nil
}

// Cached returns the default runtime folder for this program's sources.
func Cached() (string, error) {
	root, err := CacheRoot()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, "runtime-"+SourceHash()), nil
}

// Find returns the runtime folder to load: named, else $NDTORCH_HOME, else the
// bundle beside the executable, else the cache. A folder that was named is
// never passed over for a later one.
func Find(named string) (string, error) {
	if err := CheckPlatform(); err != nil {
		return "", err
	}
	if named == "" {
		named = os.Getenv(Env)
	}
	if named != "" {
		if _, err := os.Stat(Library(named)); err != nil {
			return "", errors.Errorf("%v; install it with `%s --home %s`", err, SetupCommand, named)
		}
		return filepath.Abs(named)
	}
	if exe, err := os.Executable(); err == nil {
		dir := filepath.Join(filepath.Dir(exe), BundleDir)
		if _, err := os.Stat(Library(dir)); err == nil {
			return dir, nil
		}
	}
	dir, err := Cached()
	if err == nil {
		_, err = os.Stat(Library(dir))
	}
	if err != nil {
		return "", errors.Errorf("%v; install it with `%s`", err, SetupCommand)
	}
	return dir, nil
}
