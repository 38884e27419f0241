// Package loader takes a model's file to a program: it finds the file's format, has the format
// read it, and gives a graph to the compiler.
package loader

import (
	"io/fs"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/aoti"
	"github.com/ndtorch/ndtorch/internal/format/exported"
	"github.com/ndtorch/ndtorch/internal/format/torchscript"
)

// formats are tried in order.
var formats = []*format.Format{&torchscript.Format, &aoti.Format, &exported.Format}

// File is a model's file of a known format, or a checkpoint's folder. It must stay open until its Model has been loaded.
type File struct {
	folder checkpoint.Folder // holds what is open
	format string
	read   func() (format.Contents, error)
}

// Open finds the format of a file or a folder. If that is not a model, the error says what it is.
func Open(fsys fs.FS, name string) (*File, error) {
	f := &File{folder: checkpoint.Folder{FS: fsys}}
	r, size, err := f.folder.Open(name)
	if errors.Is(err, format.ErrFolder) {
		if f.folder.Path = name; !f.folder.Exported() {
			f.format, f.read = checkpoint.Name, f.folder.Read
			return f, nil
		}
		r, size, err = f.folder.Open(checkpoint.ProgramFile)
	}
	file := format.File{ReaderAt: r, Name: name, Size: size}
	var found *format.Format
	if err == nil {
		found, err = identify(&file)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	f.format, f.read = found.Name, func() (format.Contents, error) { return found.Read(file) }
	return f, nil
}

// Close closes the files.
func (f *File) Close() { f.folder.Close() }

// Model is a file that has been read.
type Model struct {
	format.Contents
	format string
}

// Read needs no engine, and runs none of the file's code.
func (f *File) Read() (*Model, error) {
	contents, err := f.read()
	return &Model{contents, f.format}, err
}

// Describe returns what is known of the model before Load, or nil if that is nothing.
func (m *Model) Describe() *program.Info {
	info := m.Native
	if m.Graph != nil {
		info = compile.Describe(m.Graph, m.Signature)
	}
	if info != nil {
		info.Format = m.format
	}
	return info
}

// Load makes the model ready to run. It may be called once, and the engine must be running.
func (m *Model) Load(options program.Options) (p program.Program, err error) {
	if m.Graph != nil {
		p, err = compile.Compile(m.Graph, m.Signature, options)
	} else {
		p, err = m.Open(options)
	}
	if err != nil {
		return nil, err
	}
	p.Info().Format = m.format
	return p, nil
}
