package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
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
	root   string // of the repository
	models install.Store
}

func newSupplies(ctx context.Context, root string) (*supplies, error) {
	if _, err := install.Setup(ctx, install.Options{Flavor: install.Full, Progress: os.Stderr}); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(cmp.Or(os.Getenv("NDTORCH_MODELS"), filepath.Join(root, ".models")))
	return &supplies{root, install.Store{Dir: dir, Progress: os.Stderr}}, errors.WithStack(err)
}

func (s *supplies) peer(name string) string { return filepath.Join(s.root, "bench", "peers", name) }

// python returns the command that runs Python with the tests' PyTorch, the peers' packages, and those of more lists.
func (s *supplies) python(ctx context.Context, more ...string) ([]string, error) {
	python, err := s.interpreter(ctx)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, list := range append(more, "packages") {
		dir, err := s.made(ctx, list, python, list+".txt", func(dir string) *exec.Cmd {
			return exec.CommandContext(ctx, python, "-m", "pip", "install", "--no-deps", "--target", dir, "-r", s.peer(list+".txt"))
		})
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return []string{"env", "PYTHONPATH=" + strings.Join(dirs, ":"), python}, nil
}

// interpreter is the one that the tests use too.
func (s *supplies) interpreter(ctx context.Context) (string, error) {
	if python := os.Getenv("NDTORCH_PYTHON"); python != "" {
		return exec.LookPath(python)
	}
	list, err := os.ReadFile(filepath.Join(s.root, "scripts", "ci", "python.txt"))
	if err != nil {
		return "", errors.WithStack(err)
	}
	cache, err := home.CacheRoot()
	if err != nil {
		return "", err
	}
	specs := regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(string(list), -1)
	prefix, err := install.Store{Dir: cache, Progress: os.Stderr}.Conda(ctx, "python", specs...)
	return filepath.Join(prefix, "bin", "python"), err
}

// made returns a folder that a command fills, again whenever its tool or one of its sources changes.
// The sources are patterns of files in peers, with spaces between them.
func (s *supplies) made(ctx context.Context, name, tool, sources string, command func(dir string) *exec.Cmd) (string, error) {
	var files []string
	for pattern := range strings.FieldsSeq(sources) {
		matches, _ := fs.Glob(os.DirFS(s.peer("")), pattern)
		files = append(files, matches...)
	}
	sum := sha256.New()
	for _, file := range files {
		text, err := os.ReadFile(s.peer(file))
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

// derived returns a file that a command makes of another, in a folder of its own.
// It is made again whenever that other file is, and when made would do so.
func (s *supplies) derived(ctx context.Context, from, folder, file, tool, sources string, command func(file string) *exec.Cmd) (string, error) {
	info, err := os.Stat(from)
	if err != nil {
		return "", errors.WithStack(err)
	}
	dir, err := s.made(ctx, folder, fmt.Sprint(info.ModTime().UnixNano(), " ", tool), sources, func(dir string) *exec.Cmd {
		return command(filepath.Join(dir, file))
	})
	return filepath.Join(dir, file), err
}

// commandOf joins the parts of a command line.
func commandOf(ctx context.Context, start []string, more ...string) *exec.Cmd {
	return exec.CommandContext(ctx, start[0], slices.Concat(start[1:], more)...)
}

// export returns the folder that a network's script fills.
func (s *supplies) export(ctx context.Context, net *network) (string, error) {
	sources := net.script + " suite/fused_attention.py"
	more := net.packages
	if net.script == suiteScript {
		sources, more = "suite/*.py", []string{"torchvision"}
	}
	python, err := s.python(ctx, more...)
	if err != nil {
		return "", err
	}
	return s.made(ctx, net.folder(), python[len(python)-1], sources, func(dir string) *exec.Cmd {
		return commandOf(ctx, python, s.peer(net.script), dir, net.name)
	})
}

// exported reads one of the files in a network's folder.
func (s *supplies) exported(ctx context.Context, net *network, file string) ([]byte, error) {
	dir, err := s.export(ctx, net)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, file))
	return data, errors.WithStack(err)
}

// prepare gives a contest its wanted result, and each of its entrants a command line.
func (s *supplies) prepare(ctx context.Context, c *contest) error {
	raw, err := s.exported(ctx, c.net, fmt.Sprintf("want%d.f32", c.rows))
	if err != nil {
		return err
	}
	c.want = decode(raw)
	for i, e := range c.entrants {
		c.entrants[i].command, err = s.command(ctx, c.net, e)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *supplies) command(ctx context.Context, net *network, e entrant) (_ []string, err error) {
	j := e.job
	switch e.host {
	case inCPP:
		return s.compiled(ctx, net, j)
	case inLlamaCPP:
		return s.llamaWorker(ctx, net, j)
	case inLlamaServer:
		if j.Server, err = s.llamaServer(ctx, net, j); err != nil {
			return nil, err
		}
	}
	dir, err := s.export(ctx, net)
	if err != nil {
		return nil, err
	}
	j.File, j.Inputs, j.InputNames = filepath.Join(dir, j.File), filepath.Join(dir, cmp.Or(net.inputsFile, "inputs1.npz")), net.inputs
	if err := s.findDraft(ctx, &j.Question); err != nil {
		return nil, err
	}
	if e.form != nil {
		if j.File, err = s.quantize(ctx, e.form, net, j); err != nil {
			return nil, err
		}
	}
	if e.checkout != nil {
		return e.checkout.command(j)
	}
	if j.Flavor == install.Slim {
		if j.Home, err = slimHome(ctx); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(j)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	if e.host == inPython {
		python, err := s.python(ctx, net.packages...)
		return append(python, s.peer("worker.py"), string(text)), err
	}
	self, err := os.Executable()
	return []string{self, workerArg, string(text)}, errors.WithStack(err)
}

// compiled returns the command line of a C++ worker. Its argument is how much work makes a call.
func (s *supplies) compiled(ctx context.Context, net *network, j job) ([]string, error) {
	amount := int64(j.Repeat)
	if amount == 0 {
		var work struct{ FLOPs, WeightBytes int64 }
		text, err := s.exported(ctx, net, "work.json")
		if err = cmp.Or(err, json.Unmarshal(text, &work)); err != nil {
			return nil, errors.WithStack(err)
		}
		amount = map[string]int64{"multiply": work.FLOPs, "read": work.WeightBytes}[j.Kind]
	}
	program, err := s.compile(ctx, j.Kind, newRecord().CPU, "", "-march=native", "-ffp-contract=fast", "-fopenmp")
	args := []string{program, strconv.FormatInt(amount, 10)}
	if j.Kind == "read" {
		args = append(args, strconv.Itoa(max(j.Threads.IntraOp, 1)))
	}
	return args, err
}

// compile returns the program of a C++ file in peers, which also depends on the headers and on more sources.
func (s *supplies) compile(ctx context.Context, name, tool, more string, flags ...string) (string, error) {
	dir, err := s.made(ctx, name, tool, name+".cpp *.h "+more, func(dir string) *exec.Cmd {
		args := []string{"-std=c++20", "-O2", "-DNDEBUG", "-Wall", "-Wextra", "-Werror", s.peer(name + ".cpp"), "-o", filepath.Join(dir, name)}
		return exec.CommandContext(ctx, cmp.Or(os.Getenv("CXX"), "c++"), append(args, flags...)...)
	})
	return filepath.Join(dir, name), err
}
