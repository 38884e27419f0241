package exported

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/passes"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
)

// loaded is an exported program behind program.Program.
type loaded struct {
	info    *program.Info
	calls   *Interface
	arrange func([]any) any
	plan    *plan.Plan
}

// Load reads a program and makes it ready to run. The engine must be running.
func Load(file program.File, options program.Options) (program.Program, error) {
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

func (l *loaded) Info() *program.Info { return l.info }

func (l *loaded) Prepare(method string, args core.Arguments) (program.Call, error) {
	if method != "forward" {
		return program.Call{}, errors.Errorf("an exported program has one method, forward, and not %q", method)
	}
	inputs, err := l.calls.Accept(args)
	return program.Call{Target: l.plan.Target, Args: inputs, Result: l.arrange}, err
}

func (l *loaded) Clone() (program.Program, error) {
	clone := *l
	var err error
	if clone.plan, err = l.plan.Clone(); err != nil {
		return nil, err
	}
	return &clone, nil
}

func (l *loaded) Close() { l.plan.Close() }
