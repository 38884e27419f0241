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
// A runtime works without it, and package vision then reads fewer kinds of file.
func (in *installer) installImages(ctx context.Context, buildDir string) error {
	library := home.ImageLibrary(in.home)
	built := filepath.Join(buildDir, filepath.Base(library))
	if _, err := Linkage(ctx, built); err == nil && exists(built) {
		return errors.WithStack(os.Rename(built, library))
	}
	say(in.progress, "Without libjpeg-turbo, libwebp and libtiff, the rarer kinds of JPEG and TIFF will be refused; see docs/install.md")
	return errors.WithStack(os.RemoveAll(library))
}
