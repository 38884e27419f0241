package install

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// fetchAddons puts in the manifest a prefix that holds each addon's packages. It leaves out one
// that cannot be fetched, and the build then looks for the system's.
func (in *installer) fetchAddons(ctx context.Context, m *home.Manifest, addons []home.Addon) {
	for _, a := range addons {
		delete(m.Addons, a.Name)
		name := a.Name + "-libraries"
		if findConda() == "" && !exists(filepath.Join(in.store.Dir, name)) {
			continue
		}
		prefix, err := in.store.Conda(ctx, name, a.Packages...)
		if err != nil {
			say(in.progress, "The %s libraries could not be fetched: %v", a.Name, err)
			continue
		}
		if m.Addons == nil {
			m.Addons = map[string]string{}
		}
		m.Addons[a.Name] = prefix
	}
}

// installAddons puts into the home each library that was built and loads. A runtime works without them.
func (in *installer) installAddons(ctx context.Context, buildDir string, addons []home.Addon) error {
	for _, a := range addons {
		for _, library := range a.Paths(in.home) {
			built := filepath.Join(buildDir, filepath.Base(library))
			_, err := Linkage(ctx, built)
			if err == nil && exists(built) {
				err = os.Rename(built, library)
			} else {
				err = os.RemoveAll(library)
			}
			if err != nil {
				return errors.WithStack(err)
			}
		}
	}
	for _, a := range home.MissingAddons(in.home) {
		say(in.progress, "The runtime has no %s libraries, so it cannot read %s; %s", a.Name, a.Formats, a.Advice())
	}
	return nil
}

// retryAddons builds the addons that a runtime lacks, since what they need may have been
// installed since. The runtime serves either way, so a failure is only reported.
func (in *installer) retryAddons(ctx context.Context, m home.Manifest) home.Manifest {
	updated, err := in.addAddons(ctx)
	if err != nil {
		for _, a := range home.MissingAddons(in.home) {
			say(in.progress, "The %s libraries could not be added: %v", a.Name, err)
		}
		return m
	}
	return updated
}

func (in *installer) addAddons(ctx context.Context) (home.Manifest, error) {
	unlock, err := lock(ctx, filepath.Join(in.home, ".lock"), in.progress)
	if err != nil {
		return home.Manifest{}, err
	}
	defer unlock()
	m, err := Check(in.home)
	missing := home.MissingAddons(in.home)
	if err != nil || len(missing) == 0 { // Another setup may have had the lock.
		return m, err
	}
	t, err := in.findTools(ctx)
	if err != nil {
		return m, err
	}
	work, err := in.unpackSources()
	if err != nil {
		return m, err
	}
	defer os.RemoveAll(work)
	in.fetchAddons(ctx, &m, missing)
	if err := t.compile(ctx, work, "src", in.showCompileStep, append(definesFor(m), "-DNDTORCH_ADDONS_ONLY=ON")...); err != nil {
		return m, err
	}
	if err := m.Write(in.home); err != nil {
		return m, err
	}
	return m, in.installAddons(ctx, filepath.Join(work, "build"), missing)
}
