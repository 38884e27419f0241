package network

import (
	"context"
	stderrors "errors"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// Profile makes one call of forward, never in a batch, and times each operator.
func (n *Network) Profile(ctx context.Context, m *core.Manager, unwrap ops.Unwrap, inputs []any) (_ []program.Step, err error) {
	if err := n.enter(); err != nil {
		return nil, err
	}
	defer n.leave()
	defer func() { err = errors.Wrapf(err, "model: profile %q", n.name) }()
	profiler, ok := n.program.(program.Profiler)
	if !ok {
		return nil, errors.WithMessagef(stderrors.ErrUnsupported, "the %s format hides its operators; save the model with torch.export.save", n.Info().Format)
	}
	p, err := profiler.Profiled()
	if err != nil {
		return nil, err
	}
	defer p.Close()
	scope := m.Sub(core.Options{})
	defer scope.Close()

	timed := &Network{program: p, gate: n.gate, pace: n.pace, turn: n.turn}
	steps, err := timed.invoke(ctx, scope, "forward", unwrap, inputs)
	if err != nil {
		return nil, err
	}
	return steps.([]program.Step), nil
}
