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

// selected returns the outputs that the user asked for.
func (j *job) selected(out model.Output) ([]rows.Named, error) {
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
	if j.Select == nil {
		return all, nil
	}
	var chosen []rows.Named
	for k, name := range j.Select {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, errors.Errorf("the model has no output %q; it returns %s", name, strings.Join(names, ", "))
		}
		if !slices.Contains(j.Select[:k], name) {
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}

// stored converts the tensors whose dtypes the output file cannot hold.
func (j *job) stored(tensors []rows.Named) []rows.Named {
	for i, t := range tensors {
		if to := j.sink.Stored(t.Array.DType()); to != t.Array.DType() {
			tensors[i].Array = (*core.Array)((*ndarray.NDArray)(t.Array).To(ndarray.DType(to.String())))
		}
	}
	return tensors
}

// collect adds a result to the task: the outputs for those of the rows that are this shard's.
func (j *job) collect(t *task, places []int, outputs []rows.Output) error {
	begin, _ := slices.BinarySearch(places, j.begin-t.first)
	end, _ := slices.BinarySearch(places, j.end-t.first)

	t.results = extended(t.results)
	r := &t.results[len(t.results)-1]
	r.Outputs, r.IDs = r.Outputs[:0], r.IDs[:0]
	for _, o := range outputs {
		if !j.Source.Whole {
			o.Dense = tensor.Dense{Type: o.Row().Stacked(end - begin), Data: o.RowData(begin, end)}
		}
		r.Outputs = extended(r.Outputs)
		kept := &r.Outputs[len(r.Outputs)-1]
		kept.Name, kept.Type, kept.Data = o.Name, o.Type, append(kept.Data[:0], o.Data...)
	}
	if j.ids >= 0 {
		for _, row := range places[begin:end] {
			r.IDs = append(r.IDs, t.chunks[j.ids].Rows[row].ID)
		}
	}
	t.written += end - begin
	return j.sink.Encode(r)
}

// extended is s with one more element, which keeps any buffers from its last use.
func extended[T any](s []T) []T { return slices.Grow(s, 1)[:len(s)+1] }
