package model

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
)

// This file joins the rows of several calls, and takes them apart again. Rows are
// copied in Go: for small ones that is much cheaper than an operator.

// newMember returns a call as a member of a batch, and appends to key all that
// calls must share to be merged. It is nil unless the call's arrays are contiguous
// and have the same number of rows.
func newMember(args core.Arguments, key []byte) (*member, []byte) {
	mb := &member{args: args}
	mb.arrays = mb.firstArrays[:0]
	key = mb.describe(key, args.Positional)
	for _, keyword := range args.Keywords {
		key = mb.describe(fmt.Appendf(key, "%q", keyword.Name), keyword.Value)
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

// merge returns the first member's arguments, with each array replaced by all members' rows of it.
func merge(m *core.Manager, members []*member, rows int) (merged core.Arguments, err error) {
	for i, mb := range members[1:] {
		mb.first = members[i].first + members[i].rows
	}
	next := 0
	join := func(a *core.Array) any {
		defer func() { next++ }()
		joined, failure := core.Build(m, a.DType(), append([]int{rows}, a.Shape()[1:]...), func(dst []byte) error {
			for _, mb := range members {
				dst = dst[copy(dst, mb.arrays[next].Bytes()):]
			}
			return nil
		})
		if failure != nil {
			err = failure
		}
		return joined
	}
	merged.Positional = core.MapArrays(members[0].args.Positional, join).([]any)
	for _, keyword := range members[0].args.Keywords {
		merged.Keywords = append(merged.Keywords, core.Keyword{Name: keyword.Name, Value: core.MapArrays(keyword.Value, join)})
	}
	return merged, err
}

// hasRows reports whether an output holds nothing but nil and tensors of that many rows.
func hasRows(output any, rows int) bool {
	switch v := output.(type) {
	case nil:
		return true
	case *core.Array:
		return len(v.Shape()) > 0 && v.Shape()[0] == rows
	case []any, native.Tuple, native.Dict:
		return !slices.ContainsFunc(Output{value: v}.items(), func(item any) bool { return !hasRows(item, rows) })
	}
	return false
}

// makeContiguous returns nil if it cannot.
func makeContiguous(m *core.Manager, output any) any {
	ok := true
	output = core.MapArrays(output, func(a *core.Array) any {
		if !a.Contiguous() {
			a = core.Apply(m, "aten::contiguous", a).One()
			ok = ok && a.Err() == nil
		}
		return a
	})
	if !ok {
		return nil
	}
	return output
}

// takeRows copies some rows of each array in a contiguous output into m.
func takeRows(m *core.Manager, output any, first, rows int) (_ any, err error) {
	output = core.MapArrays(output, func(a *core.Array) any {
		part, failure := core.Excerpt(m, a, first, rows)
		if failure != nil {
			err = failure
		}
		return part
	})
	if err != nil {
		return nil, err
	}
	return output, nil
}
