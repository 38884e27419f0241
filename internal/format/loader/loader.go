// Package loader takes a model's file to a program: it finds the file's format, has the format
// read it, and gives a graph to the compiler.
package loader

import (
	"io"

	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/aoti"
	"github.com/ndtorch/ndtorch/internal/format/exported"
	"github.com/ndtorch/ndtorch/internal/format/torchscript"
)

// formats are tried in order.
var formats = []*format.Format{&torchscript.Format, &aoti.Format, &exported.Format}

// A Reader reads a model. It needs no engine, and runs none of the model's code.
type Reader func() (*Model, error)

// Open finds the format of a file, which must stay open until its Model has been loaded. If that is not a
// model, the error says what it is.
func Open(name string, r io.ReaderAt, size int64) (Reader, error) {
	file := format.File{ReaderAt: r, Name: name, Size: size}
	found, err := identify(&file)
	if err != nil {
		return nil, err
	}
	return func() (*Model, error) {
		contents, err := found.Read(file)
		return &Model{contents, found.Name}, err
	}, nil
}

// Model is a model that has been read.
type Model struct {
	format.Contents
	Format string // as users know it
}

// Describe returns what is known of the model before Load, or nil if that is nothing.
func (m *Model) Describe() *program.Info {
	info := m.Native
	if m.Graph != nil {
		info = compile.Describe(m.Graph, m.Signature)
	}
	if info != nil {
		info.Format = m.Format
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
	p.Info().Format = m.Format
	return p, nil
}
