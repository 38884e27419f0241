package home

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// Manifest records what a runtime folder was built from. It is written last,
// so a folder that has one is complete.
type Manifest struct {
	SourceHash   string `json:"source_hash"`
	TorchVersion string `json:"torch_version"`
	// Slim means that libtorch has no MKL.
	Slim bool `json:"slim,omitempty"`
	// Libtorch is the folder whose lib/ holds libtorch. It is empty in a
	// bundle, which has libtorch beside the wrapper.
	Libtorch string `json:"libtorch,omitempty"`
	// Fingerprint changes when libtorch is replaced in place, as pip does.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Addons has, by an addon's name, the prefix that holds its packages. It has none for the system's, or in a bundle.
	Addons   map[string]string `json:"addons,omitempty"`
	CXXFlags string            `json:"cxxflags,omitempty"`
}

// ManifestPath returns the path of the manifest inside a runtime folder.
func ManifestPath(dir string) string { return filepath.Join(dir, "runtime.json") }

// ReadManifest reads the manifest of a runtime folder.
func ReadManifest(dir string) (Manifest, error) {
	var m Manifest
	data, err := os.ReadFile(ManifestPath(dir))
	if err != nil {
		return m, errors.WithStack(err)
	}
	err = json.Unmarshal(data, &m)
	return m, errors.Wrapf(err, "read %s", ManifestPath(dir))
}

// Write stores the manifest in a runtime folder.
func (m Manifest) Write(dir string) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.WriteFile(ManifestPath(dir), append(data, '\n'), 0o644))
}
