package aoti

import (
	"strings"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var (
	aotiLoad = native.NewEntry("aoti_load")
	// loading serialises libtorch's loading and unloading of packages, which race.
	loading sync.Mutex
)

// loaded is a package behind program.Program.
type loaded struct {
	*shared
	runner native.Object
}

// shared is what a program and its clones have in common. Those of a stateless one share a runner too.
type shared struct {
	wrapper *Wrapper
	calls   *signature.Signature
	arrange func([]any) any
	info    *program.Info
	files   *Extracted // kept only for a stateful package, whose clones are loaded from them
	workers int
	holders atomic.Int32
}

// open loads the package's native code.
func (p *Package) open(options program.Options) (program.Program, error) {
	if options.Precision != tensor.AsExported {
		return nil, errors.Errorf("an AOTInductor package computes as it was compiled, not in %s; use an exported program for that", options.Precision)
	}
	s := &shared{wrapper: p.Wrapper, calls: p.signature, arrange: p.signature.Result.Arrange, info: p.info(), workers: options.Workers}
	var err error
	if s.files, err = p.Extract(); err != nil {
		return nil, err
	}
	first, err := s.open()
	if err != nil || !p.Stateful {
		s.files.Remove()
	}
	return first, err
}

// info describes the package. It does not record its outputs' types.
func (p *Package) info() *program.Info {
	return &program.Info{
		Inputs:   p.signature.InputSpecs(),
		Outputs:  p.signature.OutputSpecs(func(int) any { return &graph.Value{} }),
		Stateful: p.Stateful,
	}
}

func (s *shared) open() (program.Program, error) {
	loading.Lock()
	defer loading.Unlock()
	reply, err := aotiLoad.Do(s.files.Library, s.files.Weights, int64(s.workers))
	switch {
	case err == nil:
		s.holders.Inc()
		return &loaded{s, reply.Object()}, nil
	case strings.Contains(err.Error(), "Could not find schema"):
		return nil, errors.WithMessage(err, "the package needs a custom operator; load its library with engine.LoadOps first")
	case strings.Contains(err.Error(), "failed to map segment"):
		return nil, errors.WithMessage(err, "the temporary folder may be mounted noexec; set TMPDIR to one that is not")
	case strings.Contains(err.Error(), "undefined symbol"):
		return nil, errors.WithMessage(err, "the package was compiled for another libtorch; compile it with the version that ndtorch was set up with")
	}
	return nil, err
}

func (l *loaded) Info() *program.Info { return l.info }

func (l *loaded) Prepare(method string, args ops.Arguments) (program.Call, error) {
	if method != "forward" {
		return program.Call{}, errors.Errorf("an AOTInductor package has one method, forward, and not %q", method)
	}
	inputs, err := l.calls.Accept(args)
	if err != nil {
		return program.Call{}, err
	}
	shapes := make([][]int, len(inputs))
	for i, input := range inputs {
		shapes[i] = input.(*core.Array).Shape()
	}
	values := make([]any, 0, 2*len(inputs))
	for i, strides := range l.wrapper.Strides(shapes) {
		values = append(values, inputs[i], graph.Ints(strides...))
	}
	return program.Call{Target: l.runner, Args: values, Result: l.arrange}, nil
}

func (l *loaded) Clone() (program.Program, error) {
	if l.info.Stateful {
		return l.open()
	}
	l.holders.Inc()
	return l, nil
}

func (l *loaded) Close() {
	loading.Lock()
	defer loading.Unlock()
	last := l.holders.Dec() == 0
	if last || l.info.Stateful {
		l.runner.Release()
	}
	if last && l.info.Stateful {
		l.files.Remove()
	}
}
