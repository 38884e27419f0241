package install

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch"
	"github.com/ndtorch/ndtorch/internal/setup/home"
)

const (
	workPrefix = ".build-"
	// maxJobs bounds memory: a compiler takes up to 1 GB on libtorch's headers.
	maxJobs = 8
)

// build compiles the embedded sources and puts the result into the home. The
// caller holds the home's lock.
func (in *installer) build(ctx context.Context, t tools, m home.Manifest) error {
	work, err := in.unpackSources()
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	say(in.progress, "Building the wrapper against libtorch %s in %s; this takes a minute or two", m.TorchVersion, m.Libtorch)
	if err := t.compile(ctx, work, "src", in.showCompileStep, definesFor(m)...); err != nil {
		return errors.Wrap(err, "build the wrapper")
	}

	library := home.Library(in.home)
	built := filepath.Join(work, "build", filepath.Base(library))
	if _, err := Linkage(ctx, built); err != nil {
		return errors.Wrapf(err, "the wrapper does not fit the libtorch in %s "+
			"(is another one on $LD_LIBRARY_PATH, or $CXX newer than its libstdc++?)", m.Libtorch)
	}

	// Running programs keep the old library, and the manifest vouches only for the new one.
	if err := os.MkdirAll(filepath.Dir(library), 0o755); err != nil {
		return errors.WithStack(err)
	}
	if err := os.RemoveAll(home.ManifestPath(in.home)); err != nil {
		return errors.WithStack(err)
	}
	if err := os.Rename(built, library); err != nil {
		return errors.WithStack(err)
	}
	if err := in.installAddons(ctx, filepath.Dir(built), home.Addons); err != nil {
		return err
	}
	return m.Write(in.home)
}

// unpackSources returns a new folder in the home, with the sources in its src. The caller removes it.
func (in *installer) unpackSources() (work string, err error) {
	removeLeftovers(in.home, workPrefix)
	work, err = os.MkdirTemp(in.home, workPrefix)
	if err != nil {
		return "", errors.WithStack(err)
	}
	return work, errors.WithStack(os.CopyFS(filepath.Join(work, "src"), ndtorch.Sources))
}

func definesFor(m home.Manifest) []string {
	defines := []string{"-DLIBTORCH=" + m.Libtorch, "-DNDTORCH_SOURCE_HASH=" + m.SourceHash}
	for _, a := range home.Addons {
		defines = append(defines, "-D"+strings.ToUpper(a.Name)+"_LIBRARIES="+m.Addons[a.Name])
	}
	return defines
}

// BuildProject builds the CMake project in source into work/build, with the
// tools that Setup uses. Tests build their native programs with it.
func BuildProject(ctx context.Context, work, source string) error {
	in, err := newInstaller(Options{})
	if err != nil {
		return err
	}
	t, err := in.findTools(ctx)
	if err != nil {
		return err
	}
	return t.compile(ctx, work, source, in.showCompileStep)
}

// compile configures the CMake project in source, and builds it into work/build.
func (t tools) compile(ctx context.Context, work, source string, show func(line string), defines ...string) error {
	generator := "Unix Makefiles"
	if filepath.Base(t.builder) == "ninja" {
		generator = "Ninja"
	}
	jobs := strconv.Itoa(min(runtime.GOMAXPROCS(0), maxJobs))
	configure := append([]string{"-S", source, "-B", "build", "-G", generator, "-DCMAKE_MAKE_PROGRAM=" + t.builder}, defines...)
	for _, args := range [][]string{configure, {"--build", "build", "--parallel", jobs}} {
		cmd := exec.CommandContext(ctx, t.cmake, args...)
		cmd.Dir = work
		// With the base directory, ccache sees the same paths in every build.
		cmd.Env = append(cmd.Environ(), "CXX="+t.cxx, "CCACHE_BASEDIR="+work)
		if err := run(ctx, cmd, show); err != nil {
			return err
		}
	}
	return nil
}

// showCompileStep shortens "[3/9] Building CXX object CMakeFiles/.../plan.cpp.o".
func (in *installer) showCompileStep(line string) {
	if count, object, ok := strings.Cut(line, " Building CXX object "); ok {
		say(in.progress, "  %s %s", count, strings.TrimSuffix(filepath.Base(object), ".o"))
	}
}

// removeLeftovers deletes what killed runs left in dir.
func removeLeftovers(dir, prefix string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
