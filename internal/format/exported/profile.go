package export

import (
	"time"

	"github.com/ndtorch/ndtorch/internal/backend"
)

// Profiled implements backend.Profiler.
func (l *loaded) Profiled() (backend.Program, error) {
	timed := *l
	var err error
	if timed.plan, err = l.plan.Timed(); err != nil {
		return nil, err
	}
	timed.arrange = func(results []any) any {
		nanoseconds := results[len(results)-1].([]any)
		steps := make([]backend.Step, len(l.plan.Steps))
		var enclosing []*backend.Step
		for i, step := range l.plan.Steps {
			took := time.Duration(nanoseconds[i].(int64))
			steps[i] = backend.Step{Name: step.Name, Operator: step.Op, Source: step.Source, Time: took}
			if step.Depth > 0 {
				enclosing[step.Depth-1].Time -= took // A loop or a branch keeps only its own time.
			}
			enclosing = append(enclosing[:step.Depth], &steps[i])
		}
		return steps
	}
	return &timed, nil
}
