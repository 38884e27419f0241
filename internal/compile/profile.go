package compile

import (
	"time"

	"github.com/ndtorch/ndtorch/internal/compile/program"
)

// Profiled implements program.Profiler.
func (c *compiled) Profiled() (program.Program, error) {
	timed := *c
	var err error
	if timed.plan, err = c.plan.Timed(); err != nil {
		return nil, err
	}
	timed.arrange = func(results []any) any {
		nanoseconds := results[len(results)-1].([]any)
		steps := make([]program.Step, len(c.plan.Steps))
		var enclosing []*program.Step
		for i, step := range c.plan.Steps {
			took := time.Duration(nanoseconds[i].(int64))
			steps[i] = program.Step{Name: step.Name, Operator: step.Op, Source: step.Source, Time: took}
			if step.Depth > 0 {
				enclosing[step.Depth-1].Time -= took // A loop or a branch keeps only its own time.
			}
			enclosing = append(enclosing[:step.Depth], &steps[i])
		}
		return steps
	}
	return &timed, nil
}
