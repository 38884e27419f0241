package network

import (
	"io/fs"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/file"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Source is where a model is stored.
type Source struct {
	FS      fs.FS // nil for the disk
	Path    string
	Adapter string // the folder of a LoRA that is kept apart, or ""
}

// Options are the choices for a load.
type Options struct {
	Precision   tensor.Precision
	Unoptimized bool
	Batching    *rows.Limits // nil for none
}

// Check returns an error for a choice that no model could take.
func (o Options) Check() error {
	if !o.Precision.Known() {
		return errors.Errorf("unknown precision %q; use model.AsExported, model.BFloat16, model.Int8 or model.Int4", o.Precision)
	}
	if b := o.Batching; b != nil && (b.Rows < 1 || b.Wait < 0) {
		return errors.Errorf("WithBatching(%d, %v): maxRows must be at least 1, and maxWait at least 0", b.Rows, b.Wait)
	}
	return nil
}

// File is a model that is called as it is in Python. It must stay open until that has loaded.
type File struct {
	Read  loader.Reader
	Close func()
}

// OpenFile opens a model's file, or a checkpoint's folder. If that is not a model, the error says what it is.
func OpenFile(source Source) (*File, error) {
	fsys := source.FS
	if fsys == nil {
		fsys = file.Disk{}
	}
	opened, err := file.Open(fsys, source.Path)
	if errors.Is(err, file.ErrFolder) {
		return openWhole(source)
	} else if err != nil {
		return nil, err
	}
	f := &File{Close: func() { _ = opened.Close() }}
	if source.Adapter != "" {
		err = errors.New("an adapter needs a checkpoint's folder, and this is a file")
	} else {
		f.Read, err = loader.Open(source.Path, opened, opened.Size)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Load reads a model and makes it ready to run, in a worker's place at the gate. The name is for messages.
func Load(g *gate.Gate, name string, read loader.Reader, options Options) (*Network, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	defer g.LoadTurn()()
	p, err := build(g, func(place gate.Place) (program.Program, error) {
		model, err := read()
		if err != nil {
			return nil, err
		}
		return model.Load(program.Options{Precision: options.Precision, Unoptimized: options.Unoptimized, Workers: g.Limits().Workers, Spread: place.Spread})
	})
	if err != nil {
		return nil, err
	}
	if options.Batching != nil {
		if err := checkBatchable(p.Info()); err != nil {
			p.Close()
			return nil, err
		}
	}
	n := newNetwork(name, p, g, new(ops.Pace), options.Batching)
	n.warmUp()
	return n, nil
}

// build makes a program in a worker's place at the gate.
func build(g *gate.Gate, create func(gate.Place) (program.Program, error)) (p program.Program, err error) {
	g.Occupy(func(place gate.Place) {
		p, err = create(place)
		if errors.Is(err, native.ErrOutOfMemory) {
			// malloc would keep what was freed for this thread, and the next try may be on another.
			native.Trim()
		}
	})
	return p, err
}

func checkBatchable(info *program.Info) error {
	if info.Stateful {
		return errors.New("a stateful model cannot batch, since its calls are not independent; load it without WithBatching")
	}
	for _, input := range info.Inputs {
		if len(input.Shape) > 0 && input.Shape[0] >= 0 {
			return errors.Errorf("batching needs a dynamic first dimension, and that of the input %q is fixed at %d; export the model with dynamic_shapes",
				input.Name, input.Shape[0])
		}
	}
	return nil
}
