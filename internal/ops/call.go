// Package ops calls libtorch: it finds an operator, fits the arguments to its schema, refuses
// those that would do harm, and runs the call inline or through the gate. Package core owns the
// arrays that go in and come out.
package ops

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// How an operator runs, by the elements that it works on.
const (
	tinyWork  = 1 << 10 // up to here: at once
	lightWork = 1 << 15 // up to here: inline, a few callers at a time
	briefWork = 1 << 17 // up to here: through the gate, but not worth more threads
)

// Call is one call on its way to libtorch. Start it with Begin, add the arguments
// in the schema's order, and end it with One, Many or Values, after which it must
// not be used. Arguments left off the end take their defaults. The first failure
// is kept for the end, so the methods chain.
type Call struct {
	op        *Op
	owner     *core.Manager // the newest so far
	pinned    []*core.Array
	generator *core.Generator // kept from the garbage collector
	work      int
	err       error // already fit for a user

	request native.Request
	buffer  [64]uint64
	reply   native.Reply
	failure error         // of the native call
	took    time.Duration // by the native call, if it was timed
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// Begin starts a call. Its results belong to the newest manager among its operands.
func Begin(op *Op) *Call {
	c := calls.Get().(*Call)
	c.op = op
	c.request.BeginCall()
	return c
}

// In counts m among the operands.
func (c *Call) In(m *core.Manager) *Call {
	if err := m.Err(); err != nil {
		c.keep(err)
	} else {
		c.owner = core.Newer(c.owner, m)
	}
	return c
}

func (c *Call) keep(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Refuse makes the call fail, with the operator, its operands and the call site before the reason.
func (c *Call) Refuse(reason error) *Call {
	if c.err == nil {
		c.err = c.describe(reason)
	}
	return c
}

func (c *Call) describe(reason error) error {
	operands := make([]string, 0, len(c.pinned))
	for _, a := range c.pinned[:min(len(c.pinned), 8)] {
		operands = append(operands, a.Describe())
	}
	if more := len(c.pinned) - len(operands); more > 0 {
		operands = append(operands, fmt.Sprintf("and %d more", more))
	}
	return errors.Wrapf(reason, "ndarray: %s(%s) at %s", c.op.name, strings.Join(operands, ", "), core.CallSite())
}

// Array adds an operand, which stays alive until the call ends.
func (c *Call) Array(a *core.Array) *Call {
	if err := a.Pin(); err != nil {
		c.keep(err)
		return c
	}
	c.owner = core.Newer(c.owner, a.Owner())
	c.pinned = append(c.pinned, a)
	c.work += min(a.Len(), briefWork+1)
	c.request.Tensor(a.Handle())
	return c
}

// List starts a list, whose n items must follow.
func (c *Call) List(n int) *Call { c.request.List(n); return c }

// Int adds an integer.
func (c *Call) Int(v int) *Call { c.request.Int(int64(v)); return c }

// Float adds a real number.
func (c *Call) Float(v float64) *Call { c.request.Float(v); return c }

// Bool adds a bool.
func (c *Call) Bool(v bool) *Call { c.request.Bool(v); return c }

// Text adds a string.
func (c *Call) Text(v string) *Call { c.request.Text(v); return c }

// None adds None.
func (c *Call) None() *Call { c.request.Value(nil); return c }

// Default leaves one parameter at its default.
func (c *Call) Default() *Call { c.request.Value(native.Default{}); return c }

// Ints adds a list of integers.
func (c *Call) Ints(values []int) *Call {
	c.request.List(len(values))
	elements := 1
	for _, v := range values {
		c.request.Int(int64(v))
		elements = min(elements*min(max(v, 0), briefWork+1), briefWork+1)
	}
	if len(c.pinned) == 0 {
		c.work += elements // With no operand before it, this is the shape of a new array.
	}
	return c
}

// DType adds an element type, by name.
func (c *Call) DType(name string) *Call {
	code, err := ParseDType(name)
	if err != nil {
		return c.Refuse(err)
	}
	return c.Int(int(code.ScalarType()))
}

// ParseDType returns the type of an ndarray.DType.
func ParseDType(name string) (t tensor.DType, err error) {
	err = t.UnmarshalText([]byte(name))
	return t, err
}

// Generator adds the random number generator of the newest manager so far.
func (c *Call) Generator() *Call {
	generator, err := c.owner.Generator()
	if err != nil {
		c.keep(err)
		return c
	}
	return c.Value(generator)
}

// Value adds any value, with an *core.Array for each tensor: see native.Request.Value.
func (c *Call) Value(v any) *Call {
	c.request.ValueWith(v, c.ownValue)
	return c
}

func (c *Call) ownValue(v any) {
	switch v := v.(type) {
	case *core.Array:
		c.Array(v)
	case *core.Generator:
		c.generator = v
		c.request.Value(v.Object())
	default:
		c.keep(errors.Errorf("ndarray: a %T cannot be passed to libtorch", v))
	}
}

// One ends a call whose only result is a tensor.
func (c *Call) One() *core.Array {
	var a *core.Array
	if c.dispatch(); c.err != nil {
		a = core.Failed(c.err)
	} else if c.reply.IsTensor() {
		a = c.readArray()
	} else {
		a = core.Failed(c.describe(errors.New("the result is not an array")))
	}
	c.end()
	return a
}

// Many ends a call whose results are tensors, or lists of them.
func (c *Call) Many() ([]*core.Array, error) {
	values, err := c.Values()
	var arrays []*core.Array
	EachArray(values, func(a *core.Array) { arrays = append(arrays, a) })
	return arrays, err
}

// Values ends a call, and returns one value for each result.
func (c *Call) Values() ([]any, error) {
	c.dispatch()
	defer c.end()
	return c.readValues()
}

func (c *Call) readArray() *core.Array {
	a := core.ReadArray(&c.reply)
	if len(a.Shape()) > tensor.MaxRank {
		a.Close()
		return c.refuseRank(len(a.Shape()))
	}
	if c.owner != nil {
		if a = c.owner.Adopt(a); !a.Valid() {
			c.keep(a.Err())
		}
	}
	return a
}

func (c *Call) readValues() ([]any, error) {
	var values []any
	for c.reply.More() {
		values = append(values, c.reply.Value(func(*native.Reply) any { return c.readArray() }))
	}
	if c.err != nil {
		return nil, c.err
	}
	return values, nil
}

func (c *Call) end() {
	for i, a := range c.pinned {
		a.Unpin()
		c.pinned[i] = nil
	}
	c.pinned = c.pinned[:0]
	c.op, c.owner, c.generator, c.work, c.err, c.reply, c.failure = nil, nil, nil, 0, nil, native.Reply{}, nil
	if cap(c.request) <= 1<<12 {
		calls.Put(c)
	}
}

// dispatch runs the operator: inline if it looks small and proves to be, and otherwise through the gate.
func (c *Call) dispatch() {
	if c.err != nil {
		return
	}
	op, err := c.op.resolve()
	if err == nil && (op.guards != nil || len(c.request) > longRequest) {
		err = c.guard(op)
	}
	if err != nil {
		c.Refuse(err)
		return
	}
	c.request.SetTarget(op.target)
	work := c.work
	switch {
	case op.cost == constant:
		work = 0
	case op.cost == byIndices && len(c.pinned) > 0:
		work -= min(c.pinned[0].Len(), briefWork+1)
	case op.cost == unknown:
		work = max(work, lightWork+1)
	}

	c.run(work)
	if c.failure != nil {
		c.Refuse(c.failure)
	}
}

// run makes the native call in the way that suits so much work.
func (c *Call) run(work int) {
	// A call with no manager has no operand either, such as a Cat of nothing.
	if work <= tinyWork || c.owner == nil {
		c.reply, c.failure = native.Call.RunBrief(c.request, c.buffer[:])
	} else if work <= lightWork {
		c.owner.Gate().EnterLight()
		c.RunOn(0)
		c.owner.Gate().LeaveLight()
	}
	outgrew := c.failure != nil && errors.Is(c.failure, native.ErrTooLarge)
	if c.owner == nil || work <= lightWork && !outgrew {
		return
	}
	gate := c.owner.Gate()
	grant, err := gate.Acquire(c.owner.Context(), &c.op.source, !outgrew && work <= briefWork)
	if err != nil {
		c.failure = err
		return
	}
	grant.Run(c)
	gate.Release(grant)
}

// RunOn makes the native call. It is for the gate.
func (c *Call) RunOn(threads int) {
	c.request.SetThreads(threads)
	c.reply, c.failure = native.Call.Run(c.request, c.buffer[:])
}
