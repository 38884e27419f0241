// Package install gets libtorch and builds the native wrapper against it. Only
// the command line and the tests use it: the library never downloads or compiles.
package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// LibtorchEnv is the variable that names an existing libtorch.
const LibtorchEnv = "LIBTORCH"

// Options says what to install, and where. The zero value installs the pinned
// libtorch into the user's cache folder.
type Options struct {
	Libtorch     string    // an existing libtorch; "": $LIBTORCH, else fetch one
	TorchVersion string    // the version wanted; "": any that is installed, else the pin
	Flavor       Flavor    // with or without MKL
	Home         string    // the runtime folder; "": $NDTORCH_HOME, else the cache
	Progress     io.Writer // nil: silent
}

// Result describes an installed runtime.
type Result struct {
	home.Manifest
	Home  string
	Built bool // false if it was up to date
}

// installer carries one run of Setup.
type installer struct {
	home     string
	store    Store
	version  request
	flavor   Flavor
	given    *Libtorch // nil if none was named
	progress io.Writer
}

// Setup makes sure that a runtime for this program's sources is installed. Any
// number of processes may call it at once, and it may be killed at any point.
func Setup(ctx context.Context, opts Options) (Result, error) {
	if err := home.CheckPlatform(); err != nil {
		return Result{}, err
	}
	in, err := newInstaller(opts)
	if err != nil {
		return Result{}, err
	}
	// Checking before the lock lets a read-only home count as up to date.
	if m, ok := in.upToDate(); ok {
		if m.Libtorch != "" && len(home.MissingAddons(in.home)) > 0 {
			m = in.retryAddons(ctx, m)
		}
		return Result{Manifest: m, Home: in.home}, ctx.Err()
	}
	// The wrapper would load the bundle's own libtorch, whichever it was built against.
	if exists(torchLibrary(in.home)) && (in.given == nil || in.given.Dir != in.home) {
		return Result{}, errors.Errorf("%s is a bundle or holds a libtorch, so setup will not build into it; "+
			"name another home, or make the bundle again with `ndtorch bundle`", in.home)
	}
	if err := os.MkdirAll(in.home, 0o755); err != nil {
		return Result{}, errors.Wrap(err, "cannot make the runtime folder; name a writable one with --home")
	}
	unlock, err := lock(ctx, filepath.Join(in.home, ".lock"), in.progress)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if m, ok := in.upToDate(); ok {
		return Result{Manifest: m, Home: in.home}, nil
	}
	m, err := in.install(ctx)
	return Result{Manifest: m, Home: in.home, Built: err == nil}, err
}

func newInstaller(opts Options) (*installer, error) {
	in := &installer{flavor: opts.Flavor, progress: cmp.Or(opts.Progress, io.Discard)}
	in.store.Progress = in.progress
	var err error
	if opts.TorchVersion != "" {
		if in.version, err = parseRequest(opts.TorchVersion); err != nil {
			return nil, err
		}
	}
	if dir := cmp.Or(opts.Libtorch, os.Getenv(LibtorchEnv)); dir != "" {
		if in.given, err = OpenLibtorch(dir); err != nil {
			return nil, err
		}
		if !in.version.accepts(in.given.Version) {
			return nil, errors.Errorf("%s holds libtorch %s, not %s; drop --torch-version, or else --libtorch and $%s",
				in.given.Dir, in.given.Version, in.version.version, LibtorchEnv)
		}
		if !in.flavor.accepts(in.given.Slim) {
			return nil, errors.Errorf("the libtorch in %s is %s; drop --slim, or else --libtorch and $%s",
				in.given.Dir, FlavorOf(in.given.Slim).Explained(), LibtorchEnv)
		}
	}
	// A named home keeps its own libtorch: the user who runs the program may
	// not be able to read the cache of the one who installed it.
	if named := cmp.Or(opts.Home, os.Getenv(home.Env)); named != "" {
		in.home, err = filepath.Abs(named)
		in.store.Dir = in.home
		return in, errors.WithStack(err)
	}
	in.home, err = home.Cached()
	in.store.Dir = filepath.Dir(in.home)
	return in, err
}

// upToDate reports whether the home is usable and agrees with all that was asked for.
func (in *installer) upToDate() (home.Manifest, bool) {
	m, err := Check(in.home)
	return m, err == nil &&
		m.CXXFlags == os.Getenv("CXXFLAGS") &&
		in.version.accepts(m.TorchVersion) && in.flavor.accepts(m.Slim) &&
		(in.given == nil || in.given.Dir == m.Libtorch)
}

// Check returns the manifest of the runtime in dir. If this program cannot use
// that runtime, the error says why and gives the command that mends it.
func Check(dir string) (home.Manifest, error) {
	m, err := home.ReadManifest(dir)
	var problem string
	switch {
	case err != nil || !exists(home.Library(dir)):
		problem = "is incomplete"
	case m.SourceHash != home.SourceHash():
		problem = "was built for another version of ndtorch"
	case m.Libtorch != "" && Fingerprint(m.Libtorch) != m.Fingerprint:
		problem = "was built against a libtorch in " + m.Libtorch + " that has since been removed or replaced"
	}
	for _, a := range home.Addons {
		if prefix := m.Addons[a.Name]; prefix != "" && !exists(prefix) {
			problem = cmp.Or(problem, "was built against "+a.Name+" libraries in "+prefix+" that have since been removed")
		}
	}
	if problem == "" {
		return m, nil
	}
	fix := home.SetupCommand
	if cached, _ := home.Cached(); dir != cached {
		fix += " --home " + dir
	}
	return m, errors.Errorf("the runtime in %s %s; run `%s`", dir, problem, fix)
}

func (in *installer) install(ctx context.Context) (home.Manifest, error) {
	// Tools come first, so that a missing compiler is reported before a long download.
	tools, err := in.findTools(ctx)
	if err != nil {
		return home.Manifest{}, err
	}
	torch, err := in.libtorch(ctx)
	if err != nil {
		return home.Manifest{}, err
	}
	m := home.Manifest{
		SourceHash:   home.SourceHash(),
		TorchVersion: torch.Version,
		Slim:         torch.Slim,
		Libtorch:     torch.Dir,
		Fingerprint:  Fingerprint(torch.Dir),
		CXXFlags:     os.Getenv("CXXFLAGS"),
	}
	in.fetchAddons(ctx, &m, home.Addons)
	return m, in.build(ctx, tools, m)
}

// libtorch returns the libtorch to build against, fetching it if need be.
func (in *installer) libtorch(ctx context.Context) (*Libtorch, error) {
	if in.given != nil {
		return in.given, nil
	}
	// A rebuild keeps the libtorch that the home was set up with.
	flavor := in.flavor
	if m, err := home.ReadManifest(in.home); err == nil && m.Libtorch != "" {
		flavor = cmp.Or(flavor, FlavorOf(m.Slim))
		if torch, err := OpenLibtorch(m.Libtorch); err == nil && in.version.accepts(torch.Version) && in.flavor.accepts(torch.Slim) {
			return torch, nil
		}
	}
	want := cmp.Or(in.version, request{version: flavor.recipe().version})
	dir, err := in.fetch(ctx, flavor, want)
	if err != nil {
		return nil, errors.Wrapf(err, "get libtorch %s (or name one that you have with --libtorch)", want)
	}
	torch, err := OpenLibtorch(dir)
	return torch, errors.Wrapf(err, "the fetched libtorch is unusable; delete %s and run setup again", dir)
}

func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
