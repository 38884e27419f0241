package ndbeam

import (
	"context"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// batchOf returns rows of one layout as the batcher takes them.
func batchOf(net *model.Model, elements []element) rows.Batch {
	first := elements[0].Tensors
	batch := rows.Batch{Rows: len(elements), Data: func(input, row int) []byte { return elements[row].Tensors[input].Data }}
	for _, t := range first {
		dtype, _ := tensor.ParseDType(string(t.DType))
		batch.Types = append(batch.Types, tensor.Type{DType: dtype, Shape: t.Shape})
	}
	batch.Call = func(ctx context.Context, m *core.Manager, inputs []*core.Array) ([]rows.Named, error) {
		var positional, keywords []any
		for i, t := range first {
			if a := (*ndarray.NDArray)(inputs[i]); t.Name == "" {
				positional = append(positional, a)
			} else {
				keywords = append(keywords, ndarray.Kw(t.Name, a))
			}
		}
		out, err := net.Predict(ctx, (*ndarray.NDManager)(m), append(positional, keywords...)...)
		if err != nil {
			return nil, err
		}
		return named(nil, out, "")
	}
	return batch
}

// named appends the tensors in out. It leaves out what is None.
func named(found []rows.Named, out model.Output, name string) (_ []rows.Named, err error) {
	if out.Len() > 0 {
		keys := out.Keys()
		for i := 0; i < out.Len() && err == nil; i++ {
			key := strconv.Itoa(i)
			if keys != nil {
				key = keys[i]
			}
			if name != "" {
				key = name + "." + key
			}
			found, err = named(found, out.Index(i), key)
		}
		return found, err
	}
	switch value, _ := out.Value(); value := value.(type) {
	case nil:
		return found, nil
	case *ndarray.NDArray:
		return append(found, rows.Named{Name: name, Array: (*core.Array)(value)}), nil
	default:
		return nil, errors.Wrapf(rows.ErrNotRows, "the output %q is a %T", name, value)
	}
}

// resultOf copies one row of each output.
func resultOf(id string, outputs []rows.Output, row int) Row {
	result := Row{ID: id}
	for _, o := range outputs {
		result.Tensors = append(result.Tensors, Tensor{
			Name: o.Name, DType: ndarray.DType(o.DType.String()), Shape: slices.Clone(o.Shape[1:]), Data: slices.Clone(o.RowData(row, row+1)),
		})
	}
	return result
}
