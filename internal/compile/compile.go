// Package compile takes a graph, wherever it came from, to a program that runs: it binds the
// nodes to their operators, runs the passes at the precision asked for, and lowers the result to a
// plan. It knows nothing of files.
package compile

import (
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/passes"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// compiled is a plan behind program.Program.
type compiled struct {
	info      *program.Info
	signature *signature.Signature
	arrange   func([]any) any
	plan      *plan.Plan
}

// setsUpLazily matches the operators that run on MKL or oneDNN.
var setsUpLazily = regexp.MustCompile(`^aten::.*(conv|mm|matmul|linear|einsum|attention|lstm|gru|rnn|gelu)`)

// Compile makes a graph ready to run, and reads its weights. The graph takes the signature's
// inputs that have a Value, and gives the leaves of its Result. Compile changes the graph.
// The engine must be running.
func Compile(g *graph.Graph, s *signature.Signature, options program.Options) (program.Program, error) {
	c := &compiled{info: Describe(g, s), signature: s, arrange: s.Result.Arrange}
	if err := plan.Bind(g); err != nil {
		return nil, err
	}
	if len(g.Updates) > 0 {
		g.WriteUpdates()
		if err := plan.Bind(g); err != nil {
			return nil, err
		}
	}
	if err := passes.Run(g, options); err != nil {
		return nil, err
	}
	var err error
	if c.plan, err = plan.LowerOn(g, options.Spread); err != nil {
		return nil, err
	}
	c.info.Stateful = c.plan.Stateful
	c.info.SetUp = !slices.ContainsFunc(c.plan.Steps, func(step plan.Step) bool { return setsUpLazily.MatchString(step.Op) })
	return c, nil
}

func (c *compiled) Info() *program.Info { return c.info }

func (c *compiled) Prepare(method string, args ops.Arguments) (program.Call, error) {
	if method != "forward" {
		return program.Call{}, errors.Errorf("this %s has one method, forward, and not %q", c.info.Format, method)
	}
	inputs, err := c.signature.Accept(args)
	return program.Call{Target: c.plan.Target, Args: inputs, Result: c.arrange}, err
}

func (c *compiled) Clone() (program.Program, error) {
	clone := *c
	var err error
	if clone.plan, err = c.plan.Clone(); err != nil {
		return nil, err
	}
	return &clone, nil
}

func (c *compiled) Close() { c.plan.Close() }
