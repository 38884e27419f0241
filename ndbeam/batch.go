package ndbeam

import (
	"context"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

var errOutput = errors.New("every output must be a tensor with a row for each row of the input; wrap the model so that it returns only those")

// predict makes one call of the model, on rows of one layout.
func predict(ctx context.Context, net *model.Model, batch []element) ([]Row, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	inputs, err := stack(m, batch)
	if err != nil {
		return nil, err
	}
	out, err := net.Predict(ctx, m, inputs...)
	if err != nil {
		return nil, err
	}
	results := make([]Row, len(batch))
	for i, e := range batch {
		results[i].ID = e.ID
	}
	return results, split(out, "", results)
}

// stack returns the arguments for a batch.
func stack(m *ndarray.NDManager, batch []element) ([]any, error) {
	var positional, keywords []any
	for i, first := range batch[0].Tensors {
		for _, e := range batch {
			if err := e.Tensors[i].check(); err != nil {
				return nil, errors.Wrapf(err, "tensor %d", i)
			}
		}
		a := ndarray.BuildBytes(m, first.DType, append([]int{len(batch)}, first.Shape...), func(dst []byte) error {
			for _, e := range batch {
				dst = dst[copy(dst, e.Tensors[i].Data):]
			}
			return nil
		})
		if first.Name == "" {
			positional = append(positional, a)
		} else {
			keywords = append(keywords, ndarray.Kw(first.Name, a))
		}
	}
	return append(positional, keywords...), nil
}

// split gives each result its row of every tensor in out. It leaves out what is None.
func split(out model.Output, name string, results []Row) error {
	if out.Len() > 0 {
		if name != "" {
			name += "."
		}
		keys := out.Keys()
		for i := range out.Len() {
			key := strconv.Itoa(i)
			if keys != nil {
				key = keys[i]
			}
			if err := split(out.Index(i), name+key, results); err != nil {
				return err
			}
		}
		return nil
	}
	value, err := out.Value()
	if value == nil {
		return err
	}
	a, ok := value.(*ndarray.NDArray)
	if !ok {
		return errors.Wrapf(errOutput, "the output %q is a %T", name, value)
	}
	shape := a.Shape()
	if len(shape) == 0 || shape[0] != len(results) {
		return errors.Wrapf(errOutput, "the output %q has the shape %v, for %d rows", name, shape, len(results))
	}
	return ndarray.ViewBytes(a, func(data []byte) error {
		size := len(data) / len(results)
		for i := range results {
			t := Tensor{Name: name, DType: a.DType(), Shape: slices.Clone(shape[1:]), Data: slices.Clone(data[i*size:][:size])}
			results[i].Tensors = append(results[i].Tensors, t)
		}
		return nil
	})
}
