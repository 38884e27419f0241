package install

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/pkg/errors"
)

// findConda returns the path of a conda client, or "" if there is none.
func findConda() string { return firstOnPath("micromamba", "mamba", "conda") }

func firstOnPath(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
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
