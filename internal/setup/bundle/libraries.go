package bundle

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

var (
	// glibc belongs to the machine that runs the program: it must match that machine's loader.
	glibc = regexp.MustCompile(`^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl))\.so`)
	// MKL opens the kernels for the CPU that it finds itself on, so no loader lists them.
	mklKernels = regexp.MustCompile(`^libmkl_(def|mc\d*|avx\w*|vml_\w+)\.so\.\d+$`)
	// Its dispatcher, libmkl_rt, also opens the layers that others link directly.
	mklLayers = regexp.MustCompile(`^libmkl_(core|intel_lp64|(intel|gnu)_thread|sequential)\.so\.\d+$`)
)

// A library is one file, and every name that it may be asked for under. Those
// after the first become links: two copies of OpenMP would be two thread pools.
type library struct {
	path  string // with links resolved
	names []string
}

// collect lists what the runtime in dir loads.
func collect(ctx context.Context, dir string, m home.Manifest) ([]library, error) {
	libDir := filepath.Join(cmp.Or(m.Libtorch, dir), "lib")
	entries, err := os.ReadDir(libDir)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	wanted, err := install.Linkage(ctx, home.Library(dir))
	if err != nil {
		return nil, err
	}
	wanted[filepath.Base(home.Library(dir))] = home.Library(dir)
	addAddons(ctx, wanted, dir, libDir)
	has := func(prefix string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(name string) bool { return strings.HasPrefix(name, prefix) })
	}
	usesMKL, usesDispatcher := has("libmkl_"), has("libmkl_rt")
	for _, entry := range entries {
		name := entry.Name()
		// AOTInductor packages and operator libraries link the all but empty libtorch.so.
		if name == "libtorch.so" || usesMKL && mklKernels.MatchString(name) || usesDispatcher && mklLayers.MatchString(name) {
			wanted[name] = filepath.Join(libDir, name)
		}
	}

	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if glibc.MatchString(name) {
			continue
		}
		path, err := filepath.EvalSymlinks(wanted[name])
		if err != nil {
			return nil, errors.WithStack(err)
		}
		names[path] = append(names[path], name)
	}
	// The loader reports a file under only the first of its names.
	for _, entry := range entries {
		path, _ := filepath.EvalSymlinks(filepath.Join(libDir, entry.Name()))
		if names[path] != nil && wanted[entry.Name()] == "" {
			names[path] = append(names[path], entry.Name())
		}
	}

	var libraries []library
	for _, path := range slices.Sorted(maps.Keys(names)) {
		libraries = append(libraries, library{path: path, names: names[path]})
	}
	return libraries, nil
}

// addAddons adds the addons that the runtime has, and what they load, to what the wrapper loads.
func addAddons(ctx context.Context, wanted map[string]string, dir, libDir string) {
	loaded := map[string]bool{}
	for _, path := range wanted {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			loaded[resolved] = true
		}
	}
	for _, addon := range home.OwnLibraries(dir)[1:] {
		needed, err := install.Linkage(ctx, addon)
		if err != nil {
			continue
		}
		needed[filepath.Base(addon)] = addon
		// What the wrapper loads too, under any name, is taken from where the wrapper finds it.
		for name, path := range needed {
			if shared, _ := filepath.EvalSymlinks(filepath.Join(libDir, name)); loaded[shared] {
				path = shared
			}
			wanted[name] = cmp.Or(wanted[name], path)
		}
	}
}

func (l library) copyInto(ctx context.Context, dir string, strip bool) (int64, error) {
	path := filepath.Join(dir, l.names[0])
	size, err := copyFile(l.path, path)
	if err == nil && strip {
		size, err = stripFile(ctx, path)
	}
	for _, name := range l.names[1:] {
		err = cmp.Or(err, os.Symlink(l.names[0], filepath.Join(dir, name)))
	}
	return size, err
}

// stripFile removes what only a debugger or a linker reads, and returns the new size.
func stripFile(ctx context.Context, path string) (int64, error) {
	if out, err := exec.CommandContext(ctx, "strip", "--strip-unneeded", path).CombinedOutput(); err != nil {
		return 0, errors.Errorf("%v; a slim bundle needs strip, from binutils\n%s", err, out)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, errors.WithStack(err)
	}
	return info.Size(), nil
}

// trimSearchPath cuts a library's run path down to its first entry, $ORIGIN.
// A bundle that lacks something then fails on the machine that made it too.
func trimSearchPath(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return errors.WithStack(err)
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return errors.Wrapf(err, "read %s", path)
	}
	table := file.Section(".dynstr")
	if table == nil {
		return errors.Errorf("%s is not a shared library", path)
	}
	text := data[table.Offset:][:table.Size]
	if at := bytes.Index(text, []byte("$ORIGIN:")); at >= 0 {
		text[at+len("$ORIGIN")] = 0
	}
	return errors.WithStack(os.WriteFile(path, data, 0o644))
}
