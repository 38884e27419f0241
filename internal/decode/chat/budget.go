package chat

import (
	"context"
	"math"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"
)

const (
	// A value may have spareBytes, and four times the size of the variables.
	spareBytes = 2 << 20
	// totalValues is how many of the largest values a rendering may compute. Written text counts writeCost times.
	totalValues, writeCost = 128, 32
	// itemBytes is the size of a value besides its text.
	itemBytes = 16
	// maxDepth bounds values inside values, and calls inside calls.
	maxDepth = 100
	// maxRange is the limit in Python's sandbox.
	maxRange = 100_000
)

// budget is what one rendering may still do.
type budget struct {
	ctx                  context.Context
	largest, left, depth int
}

func newBudget(ctx context.Context, variables jinja.Value) *budget {
	largest := spareBytes + 4*size(variables, math.MaxInt32, 0)
	return &budget{ctx: ctx, largest: largest, left: totalValues * largest}
}

// size counts a value's bytes, and stops soon after they pass most.
func size(v jinja.Value, most, depth int) int {
	n := itemBytes
	switch {
	case depth > maxDepth:
		return most + 1
	case v.IsString():
		n += len(v.AsString())
	case v.IsList():
		for items := v.AsList().Items; len(items) > 0 && n <= most; items = items[1:] {
			n += size(items[0], most-n, depth+1)
		}
	case v.IsDict():
		for key, item := range v.AsDict().Data {
			if n += len(key) + size(item, most-n, depth+1); n > most {
				break
			}
		}
	}
	return n
}

func (b *budget) spend(bytes, times int) error {
	if bytes > b.largest {
		return errors.Errorf("it makes a value of more than %d bytes", b.largest)
	} else if b.left -= bytes * times; b.left < 0 {
		return errors.New("it writes or computes too much")
	}
	return context.Cause(b.ctx)
}

// enter and leave stand before and after the computing of each value.
func (b *budget) enter(arguments) (jinja.Value, error) {
	if b.depth++; b.depth > maxDepth {
		return jinja.None(), errors.Errorf("its calls nest more than %d deep", maxDepth)
	}
	return jinja.None(), nil
}

func (b *budget) leave(a arguments) (jinja.Value, error) {
	b.depth--
	return a.list[1], b.spend(size(a.list[1], b.largest, 0), 1)
}

func (b *budget) write(a arguments) (jinja.Value, error) {
	text, _ := toString(a)
	return text, b.spend(size(text, b.largest, 0), writeCost)
}

// grows passes a value on to a function that may put its arguments at each of the value's bytes.
func (b *budget) grows(a arguments) (jinja.Value, error) {
	each := 1.0
	for _, arg := range a.rest() {
		if arg.IsNumber() {
			each += math.Abs(number(arg))
		} else {
			each += float64(size(arg, b.largest, 0) - itemBytes)
		}
	}
	if !(each*float64(size(a.list[0], b.largest, 0)) <= float64(totalValues*b.largest)) {
		return jinja.None(), b.spend(math.MaxInt, 0)
	}
	return a.list[0], nil
}

// index cuts a slice's bound, which the library counts up to however short the value is.
func (b *budget) index(a arguments) (jinja.Value, error) {
	if !a.list[0].IsInt() {
		return jinja.None(), errors.New("a slice's bound is not a whole number")
	}
	n := max(min(a.list[0].AsInt(), int64(b.largest)), -int64(b.largest))
	return jinja.NewInt(n), context.Cause(b.ctx)
}
