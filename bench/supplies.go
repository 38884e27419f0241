package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

// supplies installs, exports and compiles what the workers need, each on first use.
type supplies struct {
	root     string // of the repository
	libtorch string
	models   install.Store
}

func newSupplies(ctx context.Context, root string) (*supplies, error) {
	runtime, err := install.Setup(ctx, install.Options{Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(cmp.Or(os.Getenv("NDTORCH_MODELS"), filepath.Join(root, ".models")))
	return &supplies{root, runtime.Libtorch, install.Store{Dir: dir, Progress: os.Stderr}}, errors.WithStack(err)
}

func (s *supplies) peer(name string) string { return filepath.Join(s.root, "bench", "peers", name) }

// torchPython is the interpreter that the tests use too.
func (s *supplies) torchPython(ctx context.Context) (string, error) {
	if python := os.Getenv("NDTORCH_PYTHON"); python != "" {
		return exec.LookPath(python)
	}
	return condaPython(ctx, "python", filepath.Join(s.root, "scripts", "ci", "python.txt"))
}

func condaPython(ctx context.Context, name, listPath string) (string, error) {
	list, err := os.ReadFile(listPath)
	if err != nil {
		return "", errors.WithStack(err)
	}
	cache, err := home.CacheRoot()
	if err != nil {
		return "", err
	}
	specs := regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(string(list), -1)
	prefix, err := install.Store{Dir: cache, Progress: os.Stderr}.Conda(ctx, name, specs...)
	return filepath.Join(prefix, "bin", "python"), err
}

// made returns a folder that a command fills, again whenever its tool or one of its sources changes.
func (s *supplies) made(ctx context.Context, name, tool string, sources []string, command func(dir string) *exec.Cmd) (string, error) {
	sum := sha256.New()
	for _, source := range sources {
		text, err := os.ReadFile(s.peer(source))
		if err != nil {
			return "", errors.WithStack(err)
		}
		sum.Write(text)
	}
	return s.models.GetVersion(ctx, "bench-"+name, fmt.Sprintf("%x %s", sum.Sum(nil), tool), func(dir string) error {
		fmt.Fprintln(os.Stderr, "Making", dir)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return errors.WithStack(err)
		}
		out, err := command(dir).CombinedOutput()
		return errors.Wrapf(err, "make %s:\n%s", dir, out)
	})
}

// export returns the folder that peers/export.py fills, given these arguments.
func (s *supplies) export(ctx context.Context, args ...string) (string, error) {
	python, err := s.torchPython(ctx)
	if err != nil {
		return "", err
	}
	return s.made(ctx, strings.Join(args, "-"), python, []string{"export.py", "modules.py"}, func(dir string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, python, append([]string{s.peer("export.py"), dir}, args...)...)
		// With conda's PyTorch, Inductor's probe for vector instructions fails without this.
		sleef := filepath.Join(filepath.Dir(python), "..", "lib", "libsleef.so")
		if _, err := os.Stat(sleef); err == nil {
			cmd.Env = append(os.Environ(), "LD_PRELOAD="+sleef)
		}
		return cmd
	})
}

// want returns eager PyTorch's result for a model's inputs.
func (s *supplies) want(ctx context.Context, c *contest) (values []float64, err error) {
	if c.net == nil {
		return nil, nil
	}
	dir, err := s.export(ctx, c.net.name)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("want%d.json", c.batch)))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	err = json.Unmarshal(text, &values)
	return values, errors.WithStack(err)
}

// command returns the command line of a contest's worker.
func (s *supplies) command(ctx context.Context, c *contest, w *worker) ([]string, error) {
	j := w.job
	if c.net != nil {
		dir, err := s.export(ctx, c.net.name)
		j.Inputs, j.InputNames = filepath.Join(dir, fmt.Sprintf("inputs%d.npz", c.batch)), c.net.inputs
		if err == nil && j.File == compiledFile {
			dir, err = s.export(ctx, c.net.name, strconv.Itoa(c.batch))
		}
		if err != nil {
			return nil, err
		}
		j.File = filepath.Join(dir, j.File)
	}
	text, err := json.Marshal(j)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	switch w.host {
	case inPyTorch:
		python, err := s.torchPython(ctx)
		return []string{python, s.peer("worker.py"), string(text)}, err
	case inONNXRuntime:
		python, err := condaPython(ctx, "onnxruntime", s.peer("onnxruntime.txt"))
		return []string{python, s.peer("worker.py"), string(text)}, err
	case inCPP:
		program, err := s.compileAdd(ctx)
		return []string{program, strconv.Itoa(j.Repeat)}, err
	}
	self, err := os.Executable()
	return []string{self, workerArg, string(text)}, errors.WithStack(err)
}

// compileAdd builds the C++ peer against the libtorch that ndtorch uses.
func (s *supplies) compileAdd(ctx context.Context) (string, error) {
	lib := filepath.Join(s.libtorch, "lib")
	dir, err := s.made(ctx, "add", install.Fingerprint(s.libtorch)+" "+lib, []string{"add.cpp"}, func(dir string) *exec.Cmd {
		args := slices.Concat(
			[]string{"-std=c++20", "-O2", "-DNDEBUG", "-Wall", "-Wextra", "-Werror", "-isystem", filepath.Join(s.libtorch, "include")},
			[]string{s.peer("add.cpp"), "-o", filepath.Join(dir, "add")},
			[]string{"-L", lib, "-Wl,-rpath," + lib, "-Wl,--allow-shlib-undefined", "-ltorch_cpu", "-lc10"},
		)
		return exec.CommandContext(ctx, cmp.Or(os.Getenv("CXX"), "c++"), args...)
	})
	return filepath.Join(dir, "add"), err
}
