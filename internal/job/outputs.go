package job

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

type output struct {
	name  string
	array *ndarray.NDArray
}

// flatten appends the tensors in out. One in a dict is named by its path, joined
// with dots; the others are output_0, output_1 and so on.
func flatten(tensors []output, out model.Output, path string) []output {
	within := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	switch value, _ := out.Value(); value := value.(type) {
	case *ndarray.NDArray:
		if path == "" {
			path = "output_" + strconv.Itoa(len(tensors))
		}
		return append(tensors, output{path, value})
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

func (j *job) selected(out model.Output) ([]output, error) {
	all := flatten(nil, out, "")
	if len(all) == 0 {
		return nil, errors.New("the model returns no tensor")
	}
	names := make([]string, len(all))
	for i := range all {
		if slices.Contains(names[:i], all[i].name) { // as from a list of dicts
			all[i].name += "_" + strconv.Itoa(i)
		}
		names[i] = all[i].name
	}
	if j.Select == nil {
		return all, nil
	}
	var chosen []output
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

// collect adds a result to the task: the outputs for those of rows that are this shard's.
func (j *job) collect(t *task, rows []int, out model.Output) error {
	tensors, err := j.selected(out)
	if err != nil {
		return err
	}
	begin, _ := slices.BinarySearch(rows, j.begin-t.first)
	end, _ := slices.BinarySearch(rows, j.end-t.first)

	t.results = extended(t.results)
	r := &t.results[len(t.results)-1]
	r.Outputs, r.IDs = r.Outputs[:0], r.IDs[:0]
	for _, o := range tensors {
		r.Outputs = extended(r.Outputs)
		if err := j.copyOut(&r.Outputs[len(r.Outputs)-1], o, j.callRows(rows), begin, end); err != nil {
			return err
		}
	}
	if j.ids >= 0 {
		for _, row := range rows[begin:end] {
			r.IDs = append(r.IDs, t.chunks[j.ids].Rows[row].ID)
		}
	}
	t.written += end - begin
	return j.sink.Encode(r)
}

// extended is s with one more element, which keeps any buffers from its last use.
func extended[T any](s []T) []T { return slices.Grow(s, 1)[:len(s)+1] }

// copyOut copies rows begin to end of a tensor that should have count rows.
func (j *job) copyOut(o *sink.Output, t output, count, begin, end int) error {
	a := t.array
	have, _ := tensor.ParseDType(string(a.DType()))
	o.Name, o.DType, o.Shape = t.name, j.sink.Stored(have), a.Shape()
	if o.DType != have {
		a = a.To(ndarray.DType(o.DType.String()))
	}
	return ndarray.ViewBytes(a, func(data []byte) error {
		if !j.Source.Whole {
			if len(o.Shape) == 0 || o.Shape[0] != count {
				return errors.Errorf("output %q has shape %v for %d rows, so it cannot be written by row; leave it out with --select, or use --batch-size 0", t.name, o.Shape, count)
			}
			size := len(data) / count
			o.Shape[0], data = end-begin, data[begin*size:end*size]
		}
		o.Data = append(o.Data[:0], data...)
		return nil
	})
}
