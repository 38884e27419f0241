package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Profile is where one call spent its time: the operators that it ran, in order.
type Profile []Step

// Step is one operator in a model, as it is after optimization.
type Step struct {
	Name     string        // the node's, in the exported graph
	Operator string        // such as "aten::layer_norm" or "ndtorch::linear"
	Source   string        // the line of Python that made it, if the file says
	Time     time.Duration // summed over a loop's turns; 0 in a branch not taken
}

// Profile makes one call as Predict would, but never in a batch, and times each operator. It
// discards the output. A stateful model's state advances. Only an exported program can be
// profiled: for other formats the error matches errors.ErrUnsupported.
func (model *Model) Profile(ctx context.Context, m *ndarray.NDManager, inputs ...any) (Profile, error) {
	steps, err := model.network().Profile(ctx, (*core.Manager)(m), unwrap, inputs)
	var profile Profile
	for _, step := range steps {
		profile = append(profile, Step(step))
	}
	return profile, err
}

// String returns a table of the time in each operator, the slowest first.
func (p Profile) String() string {
	times, counts := map[string]time.Duration{}, map[string]int{}
	var total time.Duration
	width := len("operator")
	for _, step := range p {
		times[step.Operator] += step.Time
		counts[step.Operator]++
		total += step.Time
		width = max(width, len(step.Operator))
	}
	var table strings.Builder
	row := func(name string, count int, took time.Duration) {
		fmt.Fprintf(&table, "%-*s %6d %10.3f %5.1f%%\n", width, name, count, took.Seconds()*1e3, 100*float64(took)/float64(max(total, 1)))
	}
	fmt.Fprintf(&table, "%-*s %6s %10s %6s\n", width, "operator", "steps", "ms", "share")
	slowest := func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(times), slowest) {
		row(name, counts[name], times[name])
	}
	row("total", len(p), total)
	return table.String()
}
