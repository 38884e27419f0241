package job

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// flatten appends the tensors in out. One in a dict is named by its path, joined
// with dots; the others are output_0, output_1 and so on.
func flatten(tensors []rows.Named, out model.Output, path string) []rows.Named {
	within := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	switch value, _ := out.Value(); value := value.(type) {
	case *ndarray.NDArray:
		if path == "" {
			path = "output_" + strconv.Itoa(len(tensors))
		}
		return append(tensors, rows.Named{Name: path, Array: (*core.Array)(value)})
	case map[string]any:
		for _, key := range out.Keys() {
			tensors = flatten(tensors, out.Key(key), within(key))
		}
	case []any:
		for i := range value {
			if path == "" {
				tensors = flatten(tensors, out.Index(i), "")
			} else {
				tensors = flatten(tensors, out.Index(i), within(strconv.Itoa(i)))
			}
		}
	}
	return tensors
}

// outputs returns those that the user asked for.
func (w *networkWork) outputs(out model.Output) ([]rows.Named, error) {
	all := flatten(nil, out, "")
	if len(all) == 0 {
		return nil, errors.New("the model returns no tensor")
	}
	names := make([]string, len(all))
	for i := range all {
		if slices.Contains(names[:i], all[i].Name) { // as from a list of dicts
			all[i].Name += "_" + strconv.Itoa(i)
		}
		names[i] = all[i].Name
	}
	return selected(all, names, w.Select)
}

// stored converts the tensors whose dtypes the output file cannot hold.
func (w *networkWork) stored(tensors []rows.Named) []rows.Named {
	for i, t := range tensors {
		if to := w.sink.Stored(t.Array.DType()); to != t.Array.DType() {
			tensors[i].Array = (*core.Array)((*ndarray.NDArray)(t.Array).To(ndarray.DType(to.String())))
		}
	}
	return tensors
}

// collect adds a result to the batch: the outputs for those of the rows that are this shard's.
func (w *networkWork) collect(b *batch, places []int, outputs []rows.Output) error {
	begin, _ := slices.BinarySearch(places, w.begin-b.first)
	end, _ := slices.BinarySearch(places, w.end-b.first)

	r := w.addResult(b, places[begin:end])
	for _, o := range outputs {
		if !w.Source.Whole {
			o.Dense = tensor.Dense{Type: o.Row().Stacked(end - begin), Data: o.RowData(begin, end)}
		}
		r.Columns = extended(r.Columns)
		kept := &r.Columns[len(r.Columns)-1]
		kept.Name, kept.Type, kept.Data = o.Name, o.Type, append(kept.Data[:0], o.Data...)
	}
	return w.sink.Encode(r)
}
