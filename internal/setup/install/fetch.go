package install

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const libtorchFolder = "libtorch-" // in the store, followed by the version

// fetch returns a folder of the store that holds the libtorch asked for. It comes from
// conda-forge if there is a client and it has that version, and else from PyTorch's archive.
func (in *installer) fetch(ctx context.Context, want request) (string, error) {
	version := cmp.Or(want.nearest(in.stored()), want.version)
	conda := findConda()
	if conda == "" {
		return in.fromArchive(ctx, version)
	}
	dir, err := in.fromConda(ctx, conda, version)
	if err == nil {
		return dir, nil
	}

	// conda-forge skips some releases, and its mirrors keep fewer still. The search
	// tells that from any other failure, for which the client's own words are best.
	offered, searchErr := condaVersions(ctx, conda)
	if searchErr != nil || slices.Contains(offered, version) {
		return "", err
	}
	if nearest := want.nearest(offered); nearest != "" {
		say(in.progress, "conda-forge does not have libtorch %s; the nearest release is %s", version, nearest)
		return in.fromConda(ctx, conda, nearest)
	}
	say(in.progress, "conda-forge does not have libtorch %s", want)
	if dir, err = in.fromArchive(ctx, version); err != nil && len(offered) > 0 {
		err = errors.Wrapf(err, "conda-forge has only %s, which --torch-version takes; PyTorch's archive failed too", strings.Join(offered, ", "))
	}
	return dir, err
}

func (in *installer) fromConda(ctx context.Context, conda, version string) (string, error) {
	return in.store.Get(ctx, libtorchFolder+version, func(dir string) error {
		say(in.progress, "Fetching libtorch %s from conda-forge with %s", version, filepath.Base(conda))
		return condaCreate(ctx, conda, dir, in.progress, "libtorch="+version+"="+condaBuild())
	})
}

func (in *installer) fromArchive(ctx context.Context, version string) (string, error) {
	return in.store.Get(ctx, libtorchFolder+version, func(dir string) error {
		return fetchArchive(ctx, version, dir, in.progress)
	})
}

// stored lists the versions that an earlier setup fetched.
func (in *installer) stored() (versions []string) {
	entries, _ := os.ReadDir(in.store.Dir)
	for _, e := range entries {
		if version, ok := strings.CutPrefix(e.Name(), libtorchFolder); ok && in.store.Has(e.Name()) {
			versions = append(versions, version)
		}
	}
	return versions
}
