package rows

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// A member is one call in a batch. Its arrays are pinned from when it joins until the batch has run, or it leaves.
type member struct {
	args        ops.Arguments
	arrays      []*core.Array
	firstArrays [3]*core.Array // backs arrays, up to that many
	first, rows int
}

func (mb *member) unpin() {
	for _, a := range mb.arrays {
		a.Unpin()
	}
}

// newMember returns a call as a member of a batch, and appends to key all that
// calls must share to be merged. It is nil unless the call's arrays are contiguous
// and have the same number of rows.
func newMember(args ops.Arguments, key []byte) (*member, []byte) {
	mb := &member{args: args}
	mb.arrays = mb.firstArrays[:0]
	key = mb.describe(key, args.Positional)
	for _, keyword := range args.Keywords {
		key = mb.describe(fmt.Appendf(key, "%q", keyword.Name()), keyword.Value())
	}
	for i, a := range mb.arrays {
		if len(a.Shape()) == 0 || !a.Contiguous() || (i > 0 && a.Shape()[0] != mb.rows) {
			return nil, nil
		}
		mb.rows = a.Shape()[0]
	}
	if mb.rows == 0 {
		return nil, nil
	}
	return mb, key
}

func (mb *member) describe(key []byte, v any) []byte {
	switch v := v.(type) {
	case *core.Array:
		mb.arrays = append(mb.arrays, v)
		key = append(key, 'a', byte(v.DType()), byte(len(v.Shape())))
		for _, size := range v.Shape()[min(1, len(v.Shape())):] {
			key = binary.AppendVarint(key, int64(size))
		}
		return key
	case []any:
		key = append(key, '[')
		for _, item := range v {
			key = mb.describe(key, item)
		}
		return append(key, ']')
	case native.Tuple:
		return mb.describe(append(key, 't'), v.Items)
	case native.Dict:
		return mb.describe(fmt.Appendf(key, "d%#v", v.Keys), v.Values)
	}
	return fmt.Appendf(key, "(%T %#v)", v, v)
}

// merge returns the members as one batch. Its call has the first member's arguments, with the joined
// arrays in place of that member's own, and stores the model's whole output in structure.
func merge(members []*member, model Model, structure *any) Batch {
	var owners []*member // of each row
	for _, mb := range members {
		mb.first = len(owners)
		for range mb.rows {
			owners = append(owners, mb)
		}
	}
	batch := Batch{Rows: len(owners)}
	for _, a := range members[0].arrays {
		batch.Types = append(batch.Types, a.Type().Row())
	}
	batch.Data = func(input, row int) []byte {
		mb := owners[row]
		a := mb.arrays[input]
		return tensor.Dense{Type: a.Type(), Data: a.Bytes()}.RowData(row-mb.first, row-mb.first+1)
	}
	batch.Call = func(ctx context.Context, m *core.Manager, inputs []*core.Array) ([]Named, error) {
		args := members[0].args.MapArrays(func(*core.Array) any { return next(&inputs) })
		output, err := model.Run(ctx, m, args)
		if err != nil {
			return nil, err
		}
		if *structure == nil { // A later call is a trial.
			*structure = output
		}
		return tensors(nil, output)
	}
	return batch
}

// next takes the first item off a list.
func next[T any](list *[]T) T {
	first := (*list)[0]
	*list = (*list)[1:]
	return first
}

// tensors appends the arrays in an output, which must hold nothing else but nil.
func tensors(found []Named, output any) (_ []Named, err error) {
	switch v := output.(type) {
	case nil:
	case *core.Array:
		found = append(found, Named{strconv.Itoa(len(found)), v})
	case native.Tuple:
		return tensors(found, v.Items)
	case native.Dict:
		return tensors(found, v.Values)
	case []any:
		for _, item := range v {
			if found, err = tensors(found, item); err != nil {
				break
			}
		}
	default:
		err = errors.Wrapf(ErrNotRows, "an output is %s", ops.Describe(v))
	}
	return found, err
}

// result is what the model returned for a batch.
type result struct {
	structure any
	outputs   []Output // the arrays in structure, in order
}

// share returns the output that a member would have got alone, with its rows copied into m.
func (r *result) share(m *core.Manager, mb *member) (_ any, err error) {
	outputs := r.outputs
	output := ops.MapArrays(r.structure, func(*core.Array) any {
		whole := next(&outputs)
		var sizes [4]int
		t := tensor.Type{DType: whole.DType, Shape: append(append(sizes[:0], mb.rows), whole.Shape[1:]...)}
		part, failure := core.Build(m, t, func(dst []byte) error {
			copy(dst, whole.RowData(mb.first, mb.first+mb.rows))
			return nil
		})
		err = cmp.Or(err, failure)
		return part
	})
	if err != nil {
		return nil, err
	}
	return output, nil
}
