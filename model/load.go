package model

import (
	"io/fs"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Precision is the arithmetic that a model computes in. Its inputs and outputs keep their dtypes.
type Precision string

const (
	// AsExported, the default, keeps the file's own dtypes.
	AsExported = Precision(tensor.AsExported)
	// BFloat16 multiplies in 16 bits, in linear layers, convolutions and attention. It needs AVX-512 BF16.
	BFloat16 = Precision(tensor.InBFloat16)
	// Int8 multiplies in integers, in the linear layers, convolutions and attention that gain by it. Each
	// row has its own scales, so it does not depend on the rest of its batch. On x86 it needs AVX2.
	Int8 = Precision(tensor.InInt8)
	// Int4 keeps the weights of linear layers in 5 bits, which is what 4-bit formats take with their scales, and
	// multiplies them as Int8 does. It saves memory, and time where a call has few rows. On x86 it needs AVX2.
	Int4 = Precision(tensor.InInt4)
)

// Option configures a load.
type Option func(*settings)

type settings struct {
	network.Options
	adapter string
}

// WithPrecision trades accuracy for speed. Only exported programs and checkpoints can change
// precision; where the format or the CPU cannot, Load says so.
func WithPrecision(p Precision) Option {
	return func(s *settings) { s.Precision = tensor.Precision(p) }
}

// WithoutOptimization runs the model's operators as they were saved.
func WithoutOptimization() Option { return func(s *settings) { s.Unoptimized = true } }

// WithAdapter merges a LoRA into a checkpoint's weights as they load. dir is a folder as PEFT saves it,
// in the checkpoint's file system. An adapter in the checkpoint's own folder needs no option.
func WithAdapter(dir string) Option { return func(s *settings) { s.adapter = dir } }

// WithBatching merges concurrent calls of Predict along dimension 0, up to maxRows
// rows, where their trailing shapes, dtypes and other arguments match. A call waits
// up to maxWait for company, and longer only while the model has no free worker.
//
// The model's rows must be independent of each other. Nothing is padded. If a batch
// fails, its calls are retried one by one, so a bad input touches nobody else. A
// stateful model refuses batching.
func WithBatching(maxRows int, maxWait time.Duration) Option {
	return func(s *settings) { s.Batching = &rows.Limits{Rows: maxRows, Wait: maxWait} }
}

// Load reads a model, and starts the engine if need be. The kind is read from the
// content. The file may be replaced as soon as Load returns. Close the model when done.
//
// The path may also be a checkpoint's folder, as transformers saves it. The model's inputs and
// outputs then have the names that transformers gives them, and it computes in float32. If the
// folder holds a model.pt2, that is the model. One that `ndtorch quantize` wrote has its own precision.
//
// A load uses the cores that the gate can spare, and is never refused as busy.
// With a memory limit, loads run one at a time.
func Load(path string, options ...Option) (*Model, error) {
	return load(nil, path, options)
}

// LoadFS is Load for a file or a folder in fsys, such as an embed.FS.
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	if fsys == nil {
		return nil, errors.Errorf("model: load %q: the file system is nil", name)
	}
	return load(fsys, name, options)
}

func load(fsys fs.FS, name string, options []Option) (_ *Model, err error) {
	defer func() { err = errors.Wrapf(err, "model: load %q", name) }()
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	file, err := network.OpenFile(network.Source{FS: fsys, Path: name, Adapter: s.adapter})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	net, err := network.Load(gate.Of(e), name, file.Read, s.Options)
	return (*Model)(net), err
}
