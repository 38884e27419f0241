package torchscript

import (
	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// origin is what a model and its clones are made from.
type origin struct {
	info       program.Info
	methods    []string
	copyInputs bool // a method writes in place, perhaps to an input
	qnnpack    bool // see needsQNNPACK
	users      atomic.Int32

	// One of these is set. The module never runs if it has state, which stays as it was loaded.
	module native.Script
	bytes  *core.Array // the file, for a model that writes to its code's constants
}

type loaded struct {
	*origin
	methods map[string]entry
}

type entry struct {
	target native.Object
	schema *native.Schema
}

func (o *origin) instantiate() (_ *loaded, err error) {
	o.users.Inc()
	p := &loaded{origin: o, methods: map[string]entry{}}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()

	module := o.module
	if o.info.Stateful {
		if o.bytes != nil {
			module, _, err = native.LoadScript(o.bytes.Handle(), int64(o.bytes.Len()), o.qnnpack)
		} else {
			module, err = o.module.Copy()
		}
		if err != nil {
			return nil, errors.WithMessage(err, "copy the model's state")
		}
		defer module.Release()
	}
	for _, name := range o.methods {
		// A stateful model may keep an input, or return its state, and write to either in a later call.
		target, schema, err := module.Method(name, o.copyInputs, o.info.Stateful)
		if err != nil {
			return nil, err
		}
		p.methods[name] = entry{target, schema}
	}
	return p, nil
}

func (p *loaded) Info() *program.Info { return &p.info }

func (p *loaded) Prepare(name string, args ops.Arguments) (program.Call, error) {
	m, ok := p.methods[name]
	if !ok {
		return program.Call{}, errors.Errorf("the model has no method %q; Invoke one of %q", name, p.origin.methods)
	}
	values, err := ops.Binder{DTypesAsInts: true}.Bind(m.schema.Parameters, args)
	return program.Call{Target: m.target, Args: values}, err
}

func (p *loaded) Clone() (program.Program, error) {
	clone, err := p.instantiate()
	if err != nil {
		return nil, err
	}
	return clone, nil
}

func (p *loaded) Close() {
	for _, m := range p.methods {
		m.target.Release()
	}
	if p.users.Dec() == 0 {
		p.module.Release()
		p.bytes.Close()
	}
}
