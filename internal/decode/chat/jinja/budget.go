package jinja

import (
	"context"
	"time"

	"github.com/pkg/errors"
)

const (
	maxTime = 5 * time.Second
	// A string may have spareBytes, and four times the size of the variables. A list may have as many items.
	spareBytes = 2 << 20
	// totalValues is how many of the largest strings a rendering may make.
	totalValues = 128
	// itemBytes is about what an item of a list takes, with the value that it points to.
	itemBytes = 48
	// objectBytes is about what a dict or a generator takes besides its items.
	objectBytes = 384
	// maxDepth bounds values inside values, and calls inside calls.
	maxDepth = 200
	// maxRange is the limit in Python's sandbox.
	maxRange = 100_000
)

var errTooSlow = errors.Errorf("it ran for more than %v", maxTime)

// run is one rendering, and what it may still do.
type run struct {
	ctx                  context.Context
	variables            *Dict
	largest, left, depth int
	line                 int
}

func newRun(ctx context.Context, variables *Dict) *run {
	largest := spareBytes + 4*size(variables)
	return &run{ctx: ctx, variables: variables, largest: largest, left: totalValues * largest}
}

// size counts the bytes of one of the caller's values.
func size(v Value) int {
	n := itemBytes
	switch v := v.(type) {
	case Text:
		n += len(v.s)
	case *sequence:
		for _, item := range v.items {
			n += size(item)
		}
	case *Dict:
		for _, e := range v.entries {
			n += size(e.key) + size(e.value)
		}
	}
	return n
}

// tick comes before any step that can be repeated, or whose time grows with a value.
func (r *run) tick() {
	if r.ctx.Err() != nil {
		panic(context.Cause(r.ctx))
	}
}

// grow comes before a value of some length gains more elements, of so many bytes each.
func (r *run) grow(length, more, bytes int) {
	r.tick()
	if more > r.largest-length {
		fail("it makes a value of more than %d bytes or items", r.largest)
	}
	r.left -= more * bytes
	if r.left < 0 {
		fail("it writes or computes too much")
	}
}

func (r *run) append(items []Value, more ...Value) []Value {
	r.grow(len(items), len(more), itemBytes)
	return append(items, more...)
}

// enter and leave stand around a step that can recur.
func (r *run) enter() {
	r.tick()
	r.depth++
	if r.depth > maxDepth {
		fail("its calls or values nest more than %d deep", maxDepth)
	}
}

func (r *run) leave() { r.depth-- }
