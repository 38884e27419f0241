// Package bundle copies an installed runtime, with the libraries that it loads,
// into a folder that works wherever it is moved.
package bundle

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

// Result describes a bundle.
type Result struct {
	Dir       string
	Libraries int
	Bytes     int64
	Slim      bool // It has no MKL, and is stripped.
	// Unlicensed names the libraries whose licence text was not on this machine.
	Unlicensed []string
}

// Create copies the runtime in the folder from to dir/ndtorch-runtime. An
// earlier bundle there is replaced once the new one is complete.
func Create(ctx context.Context, from, dir string) (Result, error) {
	manifest, err := install.Check(from)
	if err != nil {
		return Result{}, err
	}
	libraries, err := collect(ctx, from, manifest)
	if err != nil {
		return Result{}, err
	}
	result := Result{Dir: filepath.Join(dir, home.BundleDir), Libraries: len(libraries), Slim: manifest.Slim}
	if err := checkReplaceable(result.Dir); err != nil {
		return Result{}, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Result{}, errors.WithStack(err)
	}
	work, err := os.MkdirTemp(dir, "."+home.BundleDir+"-")
	if err != nil {
		return Result{}, errors.WithStack(err)
	}
	defer os.RemoveAll(work)

	staged := filepath.Join(work, "new")
	strip := manifest.Slim && manifest.Libtorch != "" // A bundle's are stripped already.
	for _, lib := range libraries {
		size, err := lib.copyInto(ctx, filepath.Join(staged, "lib"), strip)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return Result{}, errors.Wrapf(err, "copy %s", lib.path)
		}
		result.Bytes += size
	}
	for _, ours := range home.OwnLibraries(staged) {
		if err := trimSearchPath(ours); err != nil && !errors.Is(err, os.ErrNotExist) {
			return Result{}, err
		}
	}
	if strip { // Some versions of strip damage a library that patchelf has edited.
		if _, err := install.Linkage(ctx, home.Library(staged)); err != nil {
			return Result{}, errors.Wrap(err, "strip damaged a library; install a newer binutils")
		}
	}
	if result.Unlicensed, err = copyLicenses(from, manifest, libraries, filepath.Join(staged, licensesDir)); err != nil {
		return Result{}, errors.Wrap(err, "copy licences")
	}
	manifest.Libtorch, manifest.Fingerprint, manifest.Addons = "", "", nil
	if err := manifest.Write(staged); err != nil {
		return Result{}, err
	}

	if err := os.Rename(result.Dir, filepath.Join(work, "old")); err != nil && !os.IsNotExist(err) {
		return Result{}, errors.WithStack(err)
	}
	return result, errors.WithStack(os.Rename(staged, result.Dir))
}

// checkReplaceable keeps Create from deleting anything but an earlier bundle.
func checkReplaceable(dir string) error {
	if entries, err := os.ReadDir(dir); os.IsNotExist(err) || err == nil && len(entries) == 0 {
		return nil
	}
	if m, err := home.ReadManifest(dir); err != nil || m.Libtorch != "" {
		return errors.Errorf("%s exists and is not a bundle; move it, or name another folder", dir)
	}
	return nil
}

func copyFile(from, to string) (int64, error) {
	source, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return 0, err
	}
	target, err := os.Create(to)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(target, source)
	return size, cmp.Or(err, target.Close())
}
