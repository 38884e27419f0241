package install

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Libtorch is a folder that holds libtorch's include/ and lib/.
type Libtorch struct {
	Dir     string // absolute
	Version string // major.minor.patch
	Slim    bool   // It has no MKL.
}

// OpenLibtorch finds the libtorch that dir stands for, and checks that the
// wrapper can be built against it.
func OpenLibtorch(dir string) (*Libtorch, error) {
	root, err := locate(dir)
	if err != nil {
		return nil, err
	}
	version, err := readVersion(root)
	if err != nil {
		return nil, err
	}
	if _, err := CheckVersion(version); err != nil {
		return nil, errors.Wrap(err, root)
	}
	if err := checkABI(root); err != nil {
		return nil, err
	}
	config, _ := os.ReadFile(filepath.Join(root, "include", "ATen", "Config.h"))
	return &Libtorch{Dir: root, Version: version, Slim: bytes.Contains(config, []byte("#define AT_MKL_ENABLED() 0"))}, nil
}

func torchLibrary(root string) string { return filepath.Join(root, "lib", "libtorch_cpu.so") }

// Fingerprint identifies the libtorch in root. It leaves out file times, which
// copying an image layer changes.
func Fingerprint(root string) string {
	info, err := os.Stat(torchLibrary(root))
	if err != nil {
		return ""
	}
	version, _ := readVersion(root)
	return fmt.Sprintf("%s/%d", version, info.Size())
}

// locate also accepts the folders around libtorch that people tend to name: the
// one it was unpacked in, its lib/, site-packages or a virtual environment.
func locate(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", errors.WithStack(err)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", errors.Wrapf(err, "no libtorch there; correct --libtorch or $%s", LibtorchEnv)
	}
	if !info.IsDir() {
		return "", errors.Errorf("%s is a file; unpack it, and name the folder that holds include/ and lib/", dir)
	}
	candidates := []string{dir, filepath.Join(dir, "libtorch"), filepath.Join(dir, "torch")}
	pythons, _ := os.ReadDir(filepath.Join(dir, "lib"))
	for _, python := range pythons {
		if strings.HasPrefix(python.Name(), "python") {
			candidates = append(candidates, filepath.Join(dir, "lib", python.Name(), "site-packages", "torch"))
		}
	}
	if filepath.Base(dir) == "lib" {
		candidates = append(candidates, filepath.Dir(dir))
	}
	for _, root := range candidates {
		library, err := filepath.EvalSymlinks(torchLibrary(root))
		if err != nil {
			continue
		}
		// conda's torch folder has no headers, only links into the prefix that has.
		for _, root := range []string{root, filepath.Dir(filepath.Dir(library))} {
			if exists(filepath.Join(root, "include", "ATen", "ATen.h")) {
				root, err = filepath.EvalSymlinks(root)
				return root, errors.WithStack(err)
			}
		}
	}
	return "", errors.Errorf("%s holds no libtorch for Linux (lib/libtorch_cpu.so and include/ATen/ATen.h); "+
		"name an unpacked libtorch archive, a conda prefix or Python's torch folder", dir)
}

var versionMacro = regexp.MustCompile(`#define TORCH_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)`)

func readVersion(root string) (string, error) {
	// Older versions have only the second header. They are read to be refused by number.
	for _, header := range []string{"torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"} {
		data, _ := os.ReadFile(filepath.Join(root, "include", header))
		if m := versionMacro.FindAllSubmatch(data, 3); len(m) == 3 {
			return fmt.Sprintf("%s.%s.%s", m[0][1], m[1][1], m[2][1]), nil
		}
	}
	return "", errors.Errorf("%s has no torch/version.h, so it is incomplete or too old; ndtorch needs libtorch 2.%d to 2.%d",
		root, oldestMinor, newestMinor)
}

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// checkABI refuses a libtorch for another CPU, or built with _GLIBCXX_USE_CXX11_ABI=0.
// The wrapper would link against the latter, and then fail to load with an undefined symbol.
func checkABI(root string) error {
	path := filepath.Join(root, "lib", "libc10.so")
	file, err := elf.Open(path)
	if err != nil {
		return errors.Wrapf(err, "%s is not a Linux library; get libtorch again", path)
	}
	defer file.Close()
	if file.Machine != machines[arch] {
		return errors.Errorf("%s is built for the CPU %s, and this machine is linux/%s; use a libtorch for this one, or let setup fetch it",
			root, strings.TrimPrefix(file.Machine.String(), "EM_"), arch)
	}
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return errors.Wrapf(err, "%s is damaged; get libtorch again", path)
	}
	if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return strings.Contains(s.Name, "__cxx11") }) {
		return errors.Errorf("%s was built with the old (pre-C++11) ABI; use a build with the C++11 ABI, "+
			"as PyTorch's and conda-forge's are", root)
	}
	return nil
}
