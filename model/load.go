package model

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Precision is the arithmetic that a model computes in. Its inputs and outputs keep their dtypes.
type Precision string

const (
	// AsExported, the default, keeps the file's own dtypes.
	AsExported = Precision(tensor.AsExported)
	// BFloat16 multiplies in bfloat16, in linear layers and convolutions. It needs AVX-512 BF16.
	BFloat16 = Precision(tensor.InBFloat16)
	// Int8 multiplies in 8-bit integers, in linear layers of 32 inputs or more. Each row has its
	// own scale, so it does not depend on the rest of its batch. It needs AVX2.
	Int8 = Precision(tensor.InInt8)
)

// Option configures a load.
type Option func(*settings)

type settings struct {
	program.Options
	batching *batchLimits
}

// WithPrecision trades accuracy for speed. Only exported programs can change
// precision; where the format or the CPU cannot, Load says so.
func WithPrecision(p Precision) Option {
	return func(s *settings) { s.Precision = tensor.Precision(p) }
}

// WithoutOptimization runs the model's operators as they were saved.
func WithoutOptimization() Option { return func(s *settings) { s.Unoptimized = true } }

// WithBatching merges concurrent calls of Predict along dimension 0, up to maxRows
// rows, where their trailing shapes, dtypes and other arguments match. A call waits
// up to maxWait for company, and longer only while the model has no free worker.
//
// The model's rows must be independent of each other. Nothing is padded. If a batch
// fails, its calls are retried one by one, so a bad input touches nobody else. A
// stateful model refuses batching.
func WithBatching(maxRows int, maxWait time.Duration) Option {
	return func(s *settings) { s.batching = &batchLimits{rows: maxRows, wait: maxWait} }
}

// Load reads a model, and starts the engine if need be. The kind is read from the
// content. The file may be replaced as soon as Load returns. Close the model when done.
func Load(path string, options ...Option) (*Model, error) {
	return load(path, options, func() (fs.File, error) { return os.Open(path) })
}

// LoadFS is Load for a file in fsys, such as an embed.FS.
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	if fsys == nil {
		return nil, errors.Errorf("model: load %q: the file system is nil", name)
	}
	return load(name, options, func() (fs.File, error) { return fsys.Open(name) })
}

func load(name string, options []Option, open func() (fs.File, error)) (_ *Model, err error) {
	defer func() { err = errors.Wrapf(err, "model: load %q", name) }()
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	f, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	file := program.File{Name: name}
	if file.ReaderAt, file.Size, err = randomAccess(f); err != nil {
		return nil, err
	}
	loader, err := identify(&file)
	if err != nil {
		return nil, err
	}
	if _, err := engine.Get(); err != nil {
		return nil, err
	}
	program, err := loader(file, s.Options)
	if err != nil {
		return nil, err
	}
	if s.batching != nil {
		if err := checkBatchable(program.Info()); err != nil {
			program.Close()
			return nil, err
		}
	}
	model := newModel(name, program, s.batching)
	model.warmUp()
	return model, nil
}

func (s *settings) check() error {
	if !s.Precision.Known() {
		return errors.Errorf("unknown precision %q; use model.AsExported, model.BFloat16 or model.Int8", s.Precision)
	}
	if b := s.batching; b != nil && (b.rows < 1 || b.wait < 0) {
		return errors.Errorf("WithBatching(%d, %v): maxRows must be at least 1, and maxWait at least 0", b.rows, b.wait)
	}
	return nil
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
