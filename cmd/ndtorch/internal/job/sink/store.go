package sink

import (
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// Output names the file in a store that becomes the result.
const Output = "output"

// Store keeps a sink's unfinished files. The sink only appends to them, until it finishes.
type Store interface {
	// Open returns a file, at its end, and creates it if need be. The store closes it.
	Open(name string) (*os.File, error)
	// Remove is told of a file that is no longer needed.
	Remove(name string)
	// Commit gives Output its name.
	Commit() error
	// Dir returns a folder for scratch files.
	Dir() string
	Close()
}

// temporary is a store of which nothing is left if the job fails.
type temporary struct {
	dir    string
	files  map[string]*os.File
	hidden *atomicfile.File // or else the result goes to stdout
	stdout io.Writer
}

// Temporary returns a store whose result replaces path.
func Temporary(path string) (Store, error) {
	hidden, err := atomicfile.Create(path)
	if err != nil {
		return nil, errors.Wrapf(err, "write %s", path)
	}
	return &temporary{dir: filepath.Dir(hidden.Name()), files: map[string]*os.File{}, hidden: hidden}, nil
}

// Copying returns a store whose result is copied to a stream.
func Copying(stdout io.Writer) Store { return &temporary{files: map[string]*os.File{}, stdout: stdout} }

func (t *temporary) Open(name string) (*os.File, error) {
	if name == Output && t.hidden != nil {
		return t.hidden.File, nil
	}
	f, err := atomicfile.Scratch(t.dir)
	if err == nil {
		t.files[name] = f
	}
	return f, err
}

func (t *temporary) Remove(name string) {
	_ = t.files[name].Close()
	delete(t.files, name)
}

func (t *temporary) Commit() (err error) {
	if t.hidden != nil {
		return t.hidden.CloseAtomicallyReplace()
	} else if f := t.files[Output]; f != nil {
		_, err = io.Copy(t.stdout, fromStart(f))
	}
	return err
}

func (t *temporary) Dir() string { return t.dir }

func (t *temporary) Close() {
	for name := range t.files {
		t.Remove(name)
	}
	if t.hidden != nil {
		_ = t.hidden.Cleanup()
	}
}

func fromStart(f *os.File) io.Reader { return io.NewSectionReader(f, 0, 1<<62) }
