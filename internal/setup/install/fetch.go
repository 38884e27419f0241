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

// fetch returns a folder of the store that holds the libtorch asked for. It comes from
// conda-forge if there is a client and it has that version, and else from PyTorch's archive.
func (in *installer) fetch(ctx context.Context, flavor Flavor, want request) (string, error) {
	r := flavor.recipe()
	version := cmp.Or(want.nearest(in.stored(r)), want.version)
	conda := findConda()
	if conda == "" {
		return in.fromArchive(ctx, flavor, version)
	}
	dir, err := in.fromConda(ctx, conda, r, version)
	if err == nil {
		return dir, nil
	}

	// conda-forge skips some releases, and its mirrors keep fewer still. The search
	// tells that from any other failure, for which the client's own words are best.
	offered, searchErr := condaVersions(ctx, conda, r.build)
	if searchErr != nil || slices.Contains(offered, version) {
		return "", err
	}
	if nearest := want.nearest(offered); nearest != "" {
		say(in.progress, "conda-forge does not have libtorch %s; the nearest release is %s", version, nearest)
		return in.fromConda(ctx, conda, r, nearest)
	}
	say(in.progress, "conda-forge does not have libtorch %s", want)
	if dir, err = in.fromArchive(ctx, flavor, version); err != nil && len(offered) > 0 {
		err = errors.Wrapf(err, "conda-forge has only %s, which --torch-version takes; PyTorch's archive failed too", strings.Join(offered, ", "))
	}
	return dir, err
}

func (in *installer) fromConda(ctx context.Context, conda string, r recipe, version string) (string, error) {
	return in.store.Get(ctx, r.folder+version, func(dir string) error {
		say(in.progress, "Fetching libtorch %s from conda-forge with %s", version, filepath.Base(conda))
		return condaCreate(ctx, conda, dir, in.progress, append([]string{"libtorch=" + version + "=" + r.build}, r.with...)...)
	})
}

func (in *installer) fromArchive(ctx context.Context, flavor Flavor, version string) (string, error) {
	return in.store.Get(ctx, flavor.recipe().folder+version, func(dir string) error {
		if !flavor.accepts(false) {
			return errors.New("PyTorch's archive has MKL, so a slim libtorch comes only from conda-forge, through micromamba, mamba or conda on PATH")
		}
		return fetchArchive(ctx, version, dir, in.progress)
	})
}

// stored lists the versions that an earlier setup fetched.
func (in *installer) stored(r recipe) (versions []string) {
	entries, _ := os.ReadDir(in.store.Dir)
	for _, e := range entries {
		if version, ok := strings.CutPrefix(e.Name(), r.folder); ok && in.store.Has(e.Name()) {
			versions = append(versions, version)
		}
	}
	return versions
}
