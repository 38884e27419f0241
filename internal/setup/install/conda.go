package install

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// findConda returns the path of a conda client, or "" if there is none.
func findConda() string { return firstOnPath("micromamba", "mamba", "conda") }

func firstOnPath(names ...string) string {
	for _, name := range names {
		if found, err := exec.LookPath(name); err == nil {
			return found
		}
	}
	return ""
}

// Conda returns a prefix called name that holds the given conda-forge packages.
func (s Store) Conda(ctx context.Context, name string, specs ...string) (string, error) {
	list := strings.Join(specs, " ")
	return s.GetVersion(ctx, name, list, func(dir string) error {
		conda := findConda()
		if conda == "" {
			return errors.New("none of micromamba, mamba and conda is on PATH")
		}
		say(s.Progress, "Fetching %s from conda-forge", list)
		return condaCreate(ctx, conda, dir, s.Progress, specs...)
	})
}

// condaVersions lists the supported versions of libtorch that conda-forge has in some builds, oldest first.
func condaVersions(ctx context.Context, conda, builds string) ([]string, error) {
	out, err := exec.CommandContext(ctx, conda, "search", "--json", "--override-channels", "--channel", "conda-forge", "libtorch").Output()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	type packages []struct{ Version, Build string }
	var found struct {
		Libtorch packages                // as conda prints them
		Result   struct{ Pkgs packages } // as micromamba does
	}
	if err := json.Unmarshal(out, &found); err != nil {
		return nil, errors.WithStack(err)
	}
	var versions []string
	for _, p := range slices.Concat(found.Libtorch, found.Result.Pkgs) {
		suits, _ := path.Match(builds, p.Build)
		if version, err := CheckVersion(p.Version); err == nil && suits {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, compareVersions)
	return slices.Compact(versions), nil
}

func condaCreate(ctx context.Context, conda, prefix string, progress io.Writer, specs ...string) error {
	args := append([]string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, specs...)
	cmd := exec.CommandContext(ctx, conda, args...)
	// Clients that see no GPU do not pick CUDA builds of dependencies.
	cmd.Env = append(os.Environ(), "CONDA_OVERRIDE_CUDA=")
	return run(ctx, cmd, func(line string) {
		if strings.Contains(line, "Total download") || strings.HasPrefix(line, "Linking libtorch") {
			say(progress, "  %s", strings.TrimSpace(line))
		}
	})
}
