package ops

import (
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The ways in which the typed operators add their arguments to a Call.

// Arrays adds a list of operands.
func (c *Call) Arrays(arrays []*core.Array) *Call {
	c.List(len(arrays))
	for _, a := range arrays {
		c.Array(a)
	}
	return c
}

// Optional adds an operand, or None for nil.
func (c *Call) Optional(a *core.Array) *Call {
	if a == nil {
		return c.None()
	}
	return c.Array(a)
}

// Dims adds a list of the first operand's dimensions, or all of them if dims is
// empty. ATen's operators disagree on what an empty list means.
func (c *Call) Dims(dims []int) *Call {
	if len(dims) > 0 || len(c.pinned) == 0 {
		return c.Ints(dims)
	}
	c.List(len(c.pinned[0].Shape()))
	for dim := range c.pinned[0].Shape() {
		c.Int(dim)
	}
	return c
}

// IntsOr adds a list of integers, or the default for an empty one.
func (c *Call) IntsOr(values []int) *Call {
	if len(values) == 0 {
		return c.Default()
	}
	return c.Ints(values)
}

// IntOr adds an integer, or the default for 0.
func (c *Call) IntOr(v int) *Call {
	if v == 0 {
		return c.Default()
	}
	return c.Int(v)
}

// FloatOr adds a real number, or the default for 0.
func (c *Call) FloatOr(v float64) *Call {
	if v == 0 {
		return c.Default()
	}
	return c.Float(v)
}

// TextOr adds a string, or the default for "".
func (c *Call) TextOr(v string) *Call {
	if v == "" {
		return c.Default()
	}
	return c.Text(v)
}

// Scalar adds a number that meets the elements of the first operand. If those are
// integers, a whole v is one too, and must fit them: libtorch would wrap it around.
func (c *Call) Scalar(v float64) *Call { return c.scalar(c.firstDType(), v) }

// ScalarOf is Scalar for the elements of a new array.
func (c *Call) ScalarOf(dtypeName string, v float64) *Call {
	code, known := tensor.ParseDType(dtypeName)
	if !known {
		return c.Float(v) // Call.DType reports it.
	}
	return c.scalar(code, v)
}

// Comparand is Scalar for a comparison, which has an answer for any v: an infinity
// stands for one that is beyond all elements.
func (c *Call) Comparand(v float64) *Call {
	code := c.firstDType()
	if code.Whole() && isWhole(v) && !fits(code, v) {
		v = math.Inf(int(math.Copysign(1, v)))
	}
	return c.scalar(code, v)
}

// Steps adds the start, end and step of a range with elements of that type.
func (c *Call) Steps(dtypeName string, start, end, step float64) *Call {
	code, known := tensor.ParseDType(dtypeName)
	if !known || !code.Whole() {
		return c.Float(start).Float(end).Float(step)
	}
	if !isWhole(start) || !isWhole(end) || !isWhole(step) {
		return c.Refuse(errors.Errorf("a range of %s needs whole numbers, not %v to %v by %v", code, start, end, step))
	}
	count := math.Ceil((end - start) / step)
	if last := start + (count-1)*step; step != 0 && count > 0 && (!fits(code, start) || !fits(code, last)) {
		return c.Refuse(errors.Errorf("%v to %v does not fit %s; use a wider dtype", start, last, code))
	}
	return c.scalar(tensor.Int64, start).scalar(tensor.Int64, end).scalar(tensor.Int64, step)
}

func (c *Call) firstDType() tensor.DType {
	if len(c.pinned) == 0 {
		return tensor.Float64 // The call has failed already.
	}
	return c.pinned[0].DType()
}

func (c *Call) scalar(code tensor.DType, v float64) *Call {
	switch {
	case !code.Whole() || !isWhole(v):
		return c.Float(v)
	case !fits(code, v):
		return c.Refuse(errors.Errorf("%v does not fit %s; use a wider dtype", v, code))
	}
	return c.Int(int(v))
}

func isWhole(v float64) bool { return v == math.Trunc(v) && !math.IsInf(v, 0) }

// fits reports whether an integer type holds the whole number v. Bools meet an integer as Int64.
func fits(code tensor.DType, v float64) bool {
	bits := 8 * code.Size()
	switch code.Kind() {
	case tensor.Boolean:
		bits = 64
	case tensor.Unsigned:
		return v >= 0 && v < float64(uint64(1)<<min(bits, 63))
	}
	limit := float64(uint64(1) << (bits - 1))
	return v >= -limit && v < limit
}
