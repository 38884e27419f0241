package export

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

//go:embed script/*.py
var script embed.FS

// launcher is all that an old Python has to parse.
const launcher = `import sys
if sys.version_info < (3, 10):
    sys.exit("an export needs Python 3.10 or later; name one with --python")
from ndtorch_export.main import main
main()
`

// replyMark starts each of the script's replies. script/protocol.py is the other side.
const replyMark = "ndtorch-export:"

type request struct {
	Model      string `json:"model"`
	Output     string `json:"output"`
	Scratch    string `json:"scratch"`
	Repository string `json:"repository"`
	Head       string `json:"head"`
	Tower      string `json:"tower"`
	MaxTokens  int    `json:"max_tokens"`
	TrustsCode bool   `json:"trust_remote_code"`
}

// reply is the reference, and after that one attempt at a program each time that the script is asked.
type reply struct {
	Error string // ends the export

	reference
	// Facts describes the program that was written, and Failure is why none was. Done says that no way is left.
	Facts   *checkpoint.Export
	Failure string
	Done    bool
}

// python is the script, while it runs.
type python struct {
	cmd     *exec.Cmd
	asks    io.Writer
	replies *bufio.Reader
	log     string // the file of its standard error
	stop    func()
}

// findPython returns the interpreter of a name, or with "" the usual one.
func findPython(name string) (string, error) {
	names, what := []string{name}, "--python "+name+" cannot be run"
	if name == "" {
		names, what = []string{"python3", "python"}, "there is no python3 on the PATH"
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.Errorf("%s; name an interpreter with --python, or install one, as on Debian with:\n\n"+
		"  sudo apt-get install python3-venv\n  python3 -m venv venv && . venv/bin/activate\n  pip install torch transformers pillow", what)
}

// startPython runs the script from a folder of its own, so that nothing in the working directory can be imported.
func startPython(ctx context.Context, interpreter string, r request) (_ *python, err error) {
	dir := filepath.Join(r.Scratch, "script")
	sources, _ := fs.Sub(script, "script") // The name is valid.
	if err := os.CopyFS(filepath.Join(dir, "ndtorch_export"), sources); err != nil {
		return nil, errors.WithStack(err)
	} else if err := os.WriteFile(filepath.Join(dir, "__main__.py"), []byte(launcher), 0o600); err != nil {
		return nil, errors.WithStack(err)
	}
	log, err := os.Create(filepath.Join(r.Scratch, "log"))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer log.Close()
	argument, _ := json.Marshal(r) // It has only strings and numbers.
	ctx, cancel := context.WithCancel(ctx)
	p := &python{cmd: exec.CommandContext(ctx, interpreter, dir, string(argument)), log: log.Name(), stop: cancel}
	p.cmd.Stderr, p.cmd.WaitDelay = log, time.Second
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	if p.asks, err = p.cmd.StdinPipe(); err != nil {
		return nil, errors.WithStack(err)
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	context.AfterFunc(ctx, func() { _ = out.Close() }) // If the interpreter is a wrapper, its child holds the pipe open.
	p.replies = bufio.NewReader(out)
	return p, errors.Wrap(p.cmd.Start(), "start Python")
}

// read waits for the next reply.
func (p *python) read(ctx context.Context) (r reply, _ error) {
	for {
		line, err := p.replies.ReadString('\n')
		if err != nil {
			return r, p.died(ctx)
		}
		text, marked := strings.CutPrefix(line, replyMark)
		if !marked {
			continue
		}
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			return r, errors.Wrap(err, "Python's reply")
		} else if r.Error != "" {
			return r, errors.New(r.Error)
		}
		return r, nil
	}
}

// next asks for another program.
func (p *python) next(ctx context.Context) (reply, error) {
	_, _ = io.WriteString(p.asks, "\n") // If it has died, reading says how.
	return p.read(ctx)
}

func (p *python) died(ctx context.Context) error {
	_ = p.cmd.Wait() // Its state says more.
	if err := ctx.Err(); err != nil {
		return errors.WithStack(err)
	}
	const mostLines = 8
	log, _ := os.ReadFile(p.log) // The state is of use without it.
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-mostLines):], "\n")
	if p.cmd.ProcessState.ExitCode() < 0 {
		tail += "\nIt may have run out of memory."
	}
	return errors.Errorf("%s ended with no result (%v)\n%s", p.cmd.Path, p.cmd.ProcessState, tail)
}

// close ends the script, and waits for that. Closing again does nothing.
func (p *python) close() {
	p.stop()
	_ = p.cmd.Wait() // It was killed.
}
