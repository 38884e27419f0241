package ops

import (
	"encoding/binary"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// A guard refuses arguments on which an ATen operator would kill the process, hang,
// or write to an array. It may leave alone whatever libtorch itself refuses.
type guard func(given) error

// rule puts a guard on each ATen operator whose whole name, without the namespace, matches.
type rule struct {
	names *regexp.Regexp
	guard guard
}

func on(names string, g guard) rule { return rule{regexp.MustCompile("^(" + names + ")$"), g} }

func guardsOf(op *native.Operator) (guards []guard) {
	if name, ok := strings.CutPrefix(op.Name, "aten::"); ok {
		for _, r := range rules {
			if r.names.MatchString(name) {
				guards = append(guards, r.guard)
			}
		}
	}
	return guards
}

// longRequest is the most words in a request that cannot hold more than tensor.MaxRank integers.
const longRequest = 2 * tensor.MaxRank

// guard checks a call whose arguments are complete.
func (c *Call) guard(op *resolvedOp) error {
	next := 0
	args := given{op.schema, c.request.Arguments(func() any {
		next++
		return c.pinned[next-1]
	})}
	if err := shortLists(args); err != nil {
		return err
	}
	for _, g := range op.guards {
		if err := g(args); err != nil {
			return err
		}
	}
	return nil
}

// refuseRank fails a call whose result has too many dimensions.
func (c *Call) refuseRank(rank int) *core.Array {
	err := errors.Errorf("a result of %d dimensions is over the limit of %d", rank, tensor.MaxRank)
	if c.op != nil { // A model's call has none.
		err = c.describe(err)
	}
	c.keep(err)
	return core.Failed(err)
}

// given is the arguments of one call, by their names in the schema. One that the
// overload lacks, that is None, or that was left at its default reads as a zero value.
type given struct {
	op     *native.Operator
	values []any
}

func (g given) value(name string) any {
	if i := slices.IndexFunc(g.op.Parameters, func(p native.Parameter) bool { return p.Name == name }); i >= 0 && i < len(g.values) {
		return g.values[i]
	}
	return nil
}

func as[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

func (g given) array(name string) *core.Array { return as[*core.Array](g.value(name)) }
func (g given) bool(name string) bool         { return as[bool](g.value(name)) }
func (g given) int(name string) int           { return int(as[int64](g.value(name))) }
func (g given) list(name string) []any        { return as[[]any](g.value(name)) }

// float reads a number of either kind.
func (g given) float(name string) float64 { return as[float64](g.value(name)) + float64(g.int(name)) }

// ints reads a list of integers, or a single one.
func (g given) ints(name string) (values []int) {
	if v, ok := g.value(name).(int64); ok {
		return []int{int(v)}
	}
	for _, item := range g.list(name) {
		if v, ok := item.(int64); ok {
			values = append(values, int(v))
		}
	}
	return values
}

// size returns the size of one dimension of an operand, or 0 if there is no such dimension.
func (g given) size(name string, dim int) int {
	shape := g.array(name).Shape()
	if dim < 0 {
		dim += len(shape)
	}
	if dim < 0 || dim >= len(shape) {
		return 0
	}
	return shape[dim]
}

var opToDType = NewOp("aten::to.dtype")

// floatsOf returns the elements of an operand.
func floatsOf(a *core.Array) (values []float64, err error) {
	converted := Begin(opToDType).Array(a).Value(tensor.Float64).One()
	defer converted.Close()
	err = View(converted, func(data []byte) error {
		values = make([]float64, len(data)/8)
		_, err := binary.Decode(data, binary.NativeEndian, values)
		return err
	})
	return values, err
}

// extremes returns the least and the greatest element of an operand, NaNs aside.
// Those of an empty one are +Inf and -Inf.
func extremes(a *core.Array) (least, greatest float64, err error) {
	least, greatest = math.Inf(1), math.Inf(-1)
	values, err := floatsOf(a)
	for _, v := range slices.DeleteFunc(values, math.IsNaN) {
		least, greatest = min(least, v), max(greatest, v)
	}
	return least, greatest, err
}

func valuesWithin(name string, a *core.Array, low, high float64) error {
	least, greatest, err := extremes(a)
	if err == nil && (least < low || greatest > high) {
		return errors.Errorf("%s holds %v to %v, and must be within %v to %v", name, least, greatest, low, high)
	}
	return err
}
