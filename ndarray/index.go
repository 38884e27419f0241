package ndarray

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Span is a range of positions for Index: Python's start:end:step. Negative
// positions count from the end, and both are clipped to the size. The zero value is All.
type Span struct {
	start, end, step          int
	hasStart, hasEnd, hasStep bool
}

// All returns Python's ":".
func All() Span { return Span{} }

// Range returns Python's "start:end".
func Range(start, end int) Span { return Span{start: start, end: end, hasStart: true, hasEnd: true} }

// From returns Python's "start:".
func From(start int) Span { return Span{start: start, hasStart: true} }

// Until returns Python's ":end".
func Until(end int) Span { return Span{end: end, hasEnd: true} }

// Step returns the span with a step. A negative one goes backwards, as in NumPy.
func (s Span) Step(step int) Span {
	s.step, s.hasStep = step, true
	return s
}

// ascending returns the span's positions in a dimension of that size, lowest first.
func (s Span) ascending(size int) (start, end, step int) {
	clip := func(position int, given bool, otherwise, low int) int {
		if !given {
			return otherwise
		}
		if position < 0 {
			position += size
		}
		return min(max(position, low), size+low)
	}
	if s.step >= 0 {
		return clip(s.start, s.hasStart, 0, 0), clip(s.end, s.hasEnd, size, 0), max(min(s.step, size), 1)
	}
	high, below := clip(s.start, s.hasStart, size-1, -1), clip(s.end, s.hasEnd, -1, -1)
	if high <= below {
		return 0, 0, 1
	}
	step = -max(s.step, -size)
	return high - (high-below-1)/step*step, high + 1, step
}

// Marker is an item for Index that names no positions.
type Marker struct{ ellipsis bool }

// Ellipsis returns Python's "...": All for as many dimensions as the other items leave.
func Ellipsis() Marker { return Marker{ellipsis: true} }

// NewAxis returns Python's None: a new dimension of size 1.
func NewAxis() Marker { return Marker{} }

var (
	opIndex = ops.NewOp("aten::index.Tensor")
	opAlias = ops.NewOp("aten::alias")
)

// Index is Python's a[items...]. Each item is an int, a [Span], [Ellipsis], [NewAxis],
// integer positions as an *NDArray or []int, or a mask as a Bool *NDArray or []bool:
//
//	a.Index(0, ndarray.Range(1, 3))       // a[0, 1:3]
//	a.Index(ndarray.Ellipsis(), -1)       // a[..., -1]
//	a.Index(ndarray.All().Step(-1), ids)  // a[::-1, ids]
//	a.Index(a.GtScalar(0))                // a[a > 0]
//
// Ints, markers and forward spans give a view. Where NumPy and PyTorch differ, as
// for an int and an array with a span between them, it follows PyTorch.
func (a *NDArray) Index(items ...any) *NDArray {
	if err := a.Err(); err != nil {
		return failed(err)
	}
	x := indexer{view: a}
	defer x.close()
	if err := x.apply(slices.Clone(items)); err != nil {
		return (*NDArray)(ops.Begin(opIndex).Array(a.core()).Refuse(err).One())
	}
	if len(x.arrays) == 0 {
		return (*NDArray)(ops.Begin(opAlias).Array(x.view.core()).One())
	}
	c := ops.Begin(opIndex).Array(x.view.core()).List(len(x.arrays))
	for _, positions := range x.arrays {
		c.Optional(positions.core())
	}
	return (*NDArray)(c.One())
}

// indexer applies the items that give views, and collects the arrays for one last step.
type indexer struct {
	view        *NDArray
	arrays      []*NDArray // nil for a dimension that is kept whole
	temporaries []*NDArray
}

func (x *indexer) temporary(a *NDArray) *NDArray {
	x.temporaries = append(x.temporaries, a)
	return a
}

func (x *indexer) close() {
	for _, a := range x.temporaries {
		a.core().Close()
	}
}

func (x *indexer) apply(items []any) error {
	spare, err := x.normalize(items)
	if err != nil {
		return err
	}
	dim, kept := 0, 0 // kept counts the whole dimensions since the last array
	for _, item := range items {
		advance := 1
		switch item := item.(type) {
		case int:
			x.view, advance = x.temporary(x.view.Select(dim, item)), 0
		case Span:
			x.slice(dim, item)
		case Marker:
			if item.ellipsis {
				advance = spare
			} else {
				x.view = x.temporary(x.view.Unsqueeze(dim))
			}
		case *NDArray:
			x.arrays = append(append(x.arrays, make([]*NDArray, kept)...), item)
			dim, kept, advance = dim+indexedDims(item), 0, 0
		}
		dim, kept = dim+advance, kept+advance
	}
	return nil
}

// normalize checks the items, turns slices into arrays, and returns how many dimensions no item indexes.
func (x *indexer) normalize(items []any) (spare int, err error) {
	owner, rank := (*NDManager)(x.view.core().Owner()), len(x.view.core().Shape())
	indexed, ellipses := 0, 0
	for i := range items {
		switch item := items[i].(type) {
		case int32:
			items[i] = int(item)
		case int64:
			items[i] = int(item)
		case []int:
			items[i] = x.temporary(FromSlice(owner, item))
		case []int64:
			items[i] = x.temporary(FromSlice(owner, item))
		case []bool:
			items[i] = x.temporary(FromSlice(owner, item))
		}
		switch item := items[i].(type) {
		case int:
			indexed++
		case Span:
			if item.hasStep && item.step == 0 {
				return 0, errors.Errorf("item %d has a step of 0", i)
			}
			indexed++
		case Marker:
			if item.ellipsis {
				ellipses++
			}
		case *NDArray:
			if err := item.Err(); err != nil {
				return 0, errors.WithMessagef(err, "item %d", i)
			}
			switch code := item.core().DType(); {
			case code == tensor.Bool && len(item.core().Shape()) == 0:
				return 0, errors.Errorf("item %d is a mask with no dimensions; reshape it, or use MaskedSelect", i)
			case code != tensor.Bool && code != tensor.Int32 && code != tensor.Int64:
				return 0, errors.Errorf("item %d is %s; convert positions to Int64, or a mask to Bool", i, item.core().Describe())
			}
			indexed += indexedDims(item)
		default:
			return 0, errors.Errorf("item %d is a %T; use an int, a Span, Ellipsis(), NewAxis(), an array, []int or []bool", i, item)
		}
	}
	if ellipses > 1 {
		return 0, errors.New("there is more than one Ellipsis")
	}
	if indexed > rank {
		return 0, errors.Errorf("the items index %d dimensions, and the array has %d", indexed, rank)
	}
	return rank - indexed, nil
}

func indexedDims(a *NDArray) int {
	if a.core().DType() == tensor.Bool {
		return len(a.core().Shape())
	}
	return 1
}

func (x *indexer) slice(dim int, span Span) {
	if span == All() {
		return
	}
	start, end, step := span.ascending(x.view.Size(dim))
	x.view = x.temporary((*NDArray)(ops.Begin(opSlice).Array(x.view.core()).Int(dim).Int(start).Int(end).Int(step).One()))
	if span.step < 0 {
		x.view = x.temporary(x.view.Flip(dim))
	}
}
