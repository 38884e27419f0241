// Package loader takes a model's file to a program: it finds the file's format, has the format
// read it, and gives a graph to the compiler.
package loader

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/aoti"
	"github.com/ndtorch/ndtorch/internal/format/exported"
	"github.com/ndtorch/ndtorch/internal/format/torchscript"
)

// formats are tried in order.
var formats = []*format.Format{&torchscript.Format, &aoti.Format, &exported.Format}

// File is a model's file, of a known format. It must stay open until its Model has been loaded.
type File struct {
	file   format.File
	format *format.Format
}

// Identify finds a file's format. If the file is not a model, the error says what it is.
func Identify(name string, f fs.File) (_ *File, err error) {
	file := format.File{Name: name}
	if file.ReaderAt, file.Size, err = randomAccess(f); err != nil {
		return nil, err
	}
	found, err := identify(&file)
	return &File{file, found}, err
}

// Model is a file that has been read.
type Model struct {
	format.Contents
	format string
}

// Read needs no engine, and runs none of the file's code.
func (f *File) Read() (*Model, error) {
	contents, err := f.format.Read(f.file)
	return &Model{contents, f.format.Name}, err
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

// randomAccess reads into memory only what cannot be read in place, such as a pipe.
func randomAccess(f fs.File) (io.ReaderAt, int64, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	if info.IsDir() {
		return nil, 0, errors.New("this is a folder; " + exportAdvice + ", and load that file")
	}
	if r, ok := f.(io.ReaderAt); ok && (info.Mode().IsRegular() || info.Mode()&fs.ModeDevice != 0) {
		return r, info.Size(), nil
	}
	data, err := io.ReadAll(f)
	return bytes.NewReader(data), int64(len(data)), err
}
