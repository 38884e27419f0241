// Package loader takes a model's file to a program: it finds the file's format, has the format
// read it, and gives a graph to the compiler.
package loader

import (
	"cmp"
	"io"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/aoti"
	"github.com/ndtorch/ndtorch/internal/format/exported"
	"github.com/ndtorch/ndtorch/internal/format/torchscript"
	"github.com/ndtorch/ndtorch/internal/tensor"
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
	if !found.ReadsItself { // libtorch does not check the checksums, and a damaged file can crash it.
		if err := file.Archive.Verify(); err != nil {
			return nil, err
		}
	}
	return func() (*Model, error) {
		contents, err := found.Read(file)
		if err != nil {
			return nil, cmp.Or(file.Archive.Verify(), err) // Damage explains any other error.
		}
		return &Model{Contents: contents, Format: found.Name, CheckRest: file.Archive.Verify}, nil
	}, nil
}

// Model is a model that has been read.
type Model struct {
	format.Contents
	Format string // as users know it
	// Quantization is nil unless its weights are stored rounded. They then settle its precision.
	Quantization *checkpoint.Quantization
	// CheckRest, which may be nil, follows a load that checks all that it reads. It checks the bytes that the load had no use for.
	CheckRest func() error
}

// Describe returns what is known of the model before Load, or nil if that is nothing.
func (m *Model) Describe() *program.Info {
	info := m.Native
	if m.Graph != nil {
		info = compile.Describe(m.Graph, m.Signature)
	}
	if info != nil {
		m.label(info)
	}
	return info
}

// label adds what the compiler does not know.
func (m *Model) label(info *program.Info) {
	info.Format = m.Format
	if q := m.Quantization; q != nil {
		info.Quantized = &program.Quantized{Precision: q.Precision, Version: q.Version, Formats: map[tensor.Format]int{}}
		for _, matrix := range q.Rounded {
			info.Quantized.Formats[matrix.Format]++
		}
	}
}

// Load makes the model ready to run. It may be called once, and the engine must be running.
func (m *Model) Load(options program.Options) (p program.Program, err error) {
	if options.Precision, err = m.Quantization.Accept(options.Precision); err != nil {
		return nil, err
	}
	if m.Graph != nil {
		p, err = compile.Compile(m.Graph, m.Signature, options)
	} else {
		p, err = m.Open(options)
	}
	if err != nil {
		return nil, err
	}
	if m.CheckRest != nil {
		err = m.CheckRest()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	m.label(p.Info())
	return p, nil
}
