package install

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// imageLibraries returns a prefix that holds the libraries that Pillow decodes with. It returns ""
// if they cannot be fetched, and the build then looks for the system's.
func (in *installer) imageLibraries(ctx context.Context) string {
	const name = "image-libraries"
	if findConda() == "" && !exists(filepath.Join(in.store.Dir, name)) {
		return ""
	}
	prefix, err := in.store.Conda(ctx, name, "libjpeg-turbo>=3", "libwebp-base>=1.3.2", "libtiff>=4.5")
	if err != nil {
		say(in.progress, "The image libraries could not be fetched: %v", err)
		return ""
	}
	return prefix
}

// installImages puts the library that decodes images into the home, if one was built that loads.
// A runtime works without it, and package vision then refuses JPEG, WebP and TIFF.
func (in *installer) installImages(ctx context.Context, buildDir string) error {
	library := home.ImageLibrary(in.home)
	built := filepath.Join(buildDir, filepath.Base(library))
	if _, err := Linkage(ctx, built); err == nil && exists(built) {
		return errors.WithStack(os.Rename(built, library))
	}
	say(in.progress, "The runtime has no image libraries, so it cannot read JPEG, WebP or TIFF; %s", home.ImagesAdvice)
	return errors.WithStack(os.RemoveAll(library))
}

// retryImages builds the image library of a runtime that lacks one, since what it needs may have been
// installed since. The runtime serves either way, so a failure is only reported.
func (in *installer) retryImages(ctx context.Context, m home.Manifest) home.Manifest {
	updated, err := in.addImages(ctx)
	if err != nil {
		say(in.progress, "The image libraries could not be added: %v", err)
		return m
	}
	return updated
}

func (in *installer) addImages(ctx context.Context) (home.Manifest, error) {
	unlock, err := lock(ctx, filepath.Join(in.home, ".lock"), in.progress)
	if err != nil {
		return home.Manifest{}, err
	}
	defer unlock()
	m, err := Check(in.home)
	if err != nil || exists(home.ImageLibrary(in.home)) { // Another setup may have had the lock.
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
	m.Images = in.imageLibraries(ctx)
	if err := t.compile(ctx, work, "src", in.showCompileStep, append(definesFor(m), "-DNDTORCH_IMAGES_ONLY=ON")...); err != nil {
		return m, err
	}
	if err := m.Write(in.home); err != nil {
		return m, err
	}
	return m, in.installImages(ctx, filepath.Join(work, "build"))
}
