package bundle

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch"
	"github.com/ndtorch/ndtorch/internal/setup/home"
)

const licensesDir = "licenses"

// An origin is the package that some libraries came from.
type origin struct {
	name, version, license string
	files                  []string // its libraries
	texts                  []string // files and folders that may hold its licence
}

// copyLicenses fills dir with the licences of the libraries, and an index of
// which covers which. It returns the libraries for which it found no text.
func copyLicenses(from string, m home.Manifest, libraries []library, dir string) (missing []string, err error) {
	if m.Libtorch == "" { // a bundle of a bundle
		return nil, os.CopyFS(dir, os.DirFS(filepath.Join(from, licensesDir)))
	}
	if err := os.MkdirAll(filepath.Join(dir, "ndtorch"), 0o755); err != nil {
		return nil, err
	}
	for _, name := range []string{home.LicenseFile, home.NoticesFile} {
		data, _ := ndtorch.Sources.ReadFile(name) // embedded, so it cannot fail
		if err := os.WriteFile(filepath.Join(dir, "ndtorch", filepath.Base(name)), data, 0o644); err != nil {
			return nil, err
		}
	}

	origins := condaOrigins(m.Libtorch)
	if len(origins) == 0 {
		origins = []origin{pytorchOrigin(m, libraries)}
	}
	for _, prefix := range m.Addons {
		origins = append(origins, condaOrigins(prefix)...)
	}
	var index strings.Builder
	found := map[string]bool{}
	for _, lib := range libraries {
		i := slices.IndexFunc(origins, func(o origin) bool { return slices.Contains(o.files, lib.path) })
		switch {
		case slices.Contains(home.OwnLibraries(""), filepath.Join("lib", lib.names[0])):
			fmt.Fprintf(&index, "%s: ndtorch, Apache-2.0\n", lib.names[0])
			continue
		case i < 0:
			fmt.Fprintf(&index, "%s: from the system that made this bundle; see ndtorch/NOTICES.md\n", lib.names[0])
			missing = append(missing, lib.names[0])
			continue
		}
		o := origins[i]
		fmt.Fprintf(&index, "%s: %s %s, %s\n", lib.names[0], o.name, o.version, o.license)
		if _, done := found[o.name]; !done {
			if found[o.name], err = o.copyTexts(filepath.Join(dir, o.name)); err != nil {
				return nil, err
			}
		}
		if !found[o.name] {
			missing = append(missing, lib.names[0])
		}
	}
	return missing, os.WriteFile(filepath.Join(dir, "INDEX.txt"), []byte(index.String()), 0o644)
}

func (o origin) copyTexts(dir string) (found bool, err error) {
	for _, text := range o.texts {
		info, err := os.Stat(text)
		switch {
		case err != nil:
			continue
		case info.IsDir():
			err = os.CopyFS(dir, os.DirFS(text))
		default:
			_, err = copyFile(text, filepath.Join(dir, filepath.Base(text)))
		}
		if err != nil && !os.IsExist(err) {
			return false, err
		}
		found = true
	}
	return found, nil
}

// condaOrigins reads a prefix's package records. conda leaves most licences in
// its package cache rather than in the prefix.
func condaOrigins(prefix string) []origin {
	var origins []origin
	for _, path := range glob(prefix, "conda-meta/*.json") {
		var record struct {
			Name, Version, License string
			Files                  []string
			Extracted              string `json:"extracted_package_dir"`
		}
		if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &record) != nil {
			continue // its libraries are then reported as having no licence text
		}
		o := origin{name: filepath.Base(record.Name), version: record.Version, license: record.License}
		if record.Extracted != "" {
			o.texts = []string{filepath.Join(record.Extracted, "info", "licenses")}
		}
		for _, file := range record.Files {
			switch {
			case strings.HasPrefix(file, "lib/lib"):
				o.files = append(o.files, filepath.Join(prefix, file))
			case strings.HasPrefix(file, "share/licenses/"):
				o.texts = append(o.texts, filepath.Join(prefix, file))
			}
		}
		origins = append(origins, o)
	}
	return origins
}

// pytorchOrigin covers an official archive, or pip's torch folder beside its dist-info.
func pytorchOrigin(m home.Manifest, libraries []library) origin {
	o := origin{name: "pytorch", version: m.TorchVersion, license: "BSD-3-Clause and others"}
	for _, lib := range libraries {
		if strings.HasPrefix(lib.path, m.Libtorch+string(filepath.Separator)) {
			o.files = append(o.files, lib.path)
		}
	}
	for _, pattern := range []string{"LICENSE*", "NOTICE*", "licenses"} {
		o.texts = slices.Concat(o.texts, glob(m.Libtorch, pattern), glob(filepath.Dir(m.Libtorch), "torch-*.dist-info/"+pattern))
	}
	return o
}

// glob matches under dir, whose own name is not a pattern.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}
