package export

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/backend"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/passes"
	"github.com/ndtorch/ndtorch/internal/plan"
)

// loaded is an exported program behind backend.Program.
type loaded struct {
	info    *backend.Info
	calls   *Interface
	arrange func([]any) any
	plan    *plan.Plan
}

// Load reads a program and makes it ready to run. The engine must be running.
func Load(file backend.File, options backend.Options) (backend.Program, error) {
	p, err := Read(file.Archive)
	if err != nil {
		return nil, err
	}
	l := &loaded{info: p.Info(), calls: p.Interface, arrange: p.Result.Arrange}
	if err := plan.Bind(p.Graph); err != nil {
		return nil, err
	}
	if err := passes.Run(p.Graph, options); err != nil {
		return nil, err
	}
	if l.plan, err = plan.Lower(p.Graph); err != nil {
		return nil, err
	}
	l.info.Stateful = l.plan.Stateful
	return l, nil
}

func (l *loaded) Info() *backend.Info { return l.info }

func (l *loaded) Prepare(method string, args core.Arguments) (backend.Call, error) {
	if method != "forward" {
		return backend.Call{}, errors.Errorf("an exported program has one method, forward, and not %q", method)
	}
	inputs, err := l.calls.Accept(args)
	return backend.Call{Target: l.plan.Target, Args: inputs, Result: l.arrange}, err
}

func (l *loaded) Clone() (backend.Program, error) {
	clone := *l
	var err error
	if clone.plan, err = l.plan.Clone(); err != nil {
		return nil, err
	}
	return &clone, nil
}

func (l *loaded) Close() { l.plan.Close() }
