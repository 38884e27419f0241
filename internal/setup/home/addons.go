package home

import (
	"os"
	"path/filepath"
)

// An Addon is a part that a runtime may lack: small libraries of ours over others' that decode files.
type Addon struct {
	Name      string   // as in "the image libraries"
	Formats   string   // what cannot be read without it
	Libraries []string // ours, by the names that [AddonLibrary] takes
	Packages  []string // the others, on conda-forge
	System    string   // the same, for someone with no conda client
}

var (
	// Images is the libraries that Pillow decodes with.
	Images = Addon{
		Name: "image", Formats: "JPEG, WebP and TIFF", Libraries: []string{"images"},
		Packages: []string{"libjpeg-turbo>=3", "libwebp-base>=1.3.2", "libtiff>=4.5"},
		System:   "libjpeg-turbo, libwebp and libtiff 4.5 or newer (Debian, Ubuntu: apt install libjpeg-dev libwebp-dev libtiff-dev)",
	}
	// Sound is the libraries that librosa decodes and resamples with.
	Sound = Addon{
		Name: "sound", Formats: "WAV, FLAC, MP3 and Ogg", Libraries: []string{"sound", "resample"},
		Packages: []string{"libsndfile>=1.2.2", "mpg123>=1.31", "soxr>=0.1.3"},
		System:   "libsndfile, libmpg123 and libsoxr (Debian, Ubuntu: apt install libsndfile1-dev libmpg123-dev libsoxr-dev)",
	}
	// Addons lists them all.
	Addons = []Addon{Images, Sound}
)

// AddonLibrary returns the path of one of an addon's libraries inside a runtime folder.
func AddonLibrary(dir, name string) string {
	return filepath.Join(dir, "lib", "libndtorch_"+name+".so")
}

// Paths returns the paths of the addon's libraries inside a runtime folder.
func (a Addon) Paths(dir string) []string {
	paths := make([]string, len(a.Libraries))
	for i, name := range a.Libraries {
		paths[i] = AddonLibrary(dir, name)
	}
	return paths
}

// Advice says how to give a runtime the addon.
func (a Addon) Advice() string {
	return "install micromamba, or else " + a.System + ", run `" + SetupCommand + "`, and make any bundle again"
}

// MissingAddons lists those that the runtime in dir lacks.
func MissingAddons(dir string) (missing []Addon) {
	for _, a := range Addons {
		for _, path := range a.Paths(dir) {
			if _, err := os.Stat(path); err != nil {
				missing = append(missing, a)
				break
			}
		}
	}
	return missing
}

// OwnLibraries returns the paths of the wrapper and of every addon's libraries, whether they are there or not.
func OwnLibraries(dir string) []string {
	paths := []string{Library(dir)}
	for _, a := range Addons {
		paths = append(paths, a.Paths(dir)...)
	}
	return paths
}
