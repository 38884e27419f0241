package job

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

// file is an open input, and what it was opened with.
type file struct {
	source source.Source
	path   string
	inputs []source.Input
	opts   source.Options
}

func (f file) hasRows() bool {
	return len(f.source.About().Fields) > 0 || f.source.About().IDName != ""
}

// countRows returns -1 for a file with no rows to count, and for one that would
// have to be read, unless that is wanted.
func (f file) countRows(ctx context.Context, read bool) (int, error) {
	switch rows := f.source.About().Rows; {
	case !f.hasRows():
		return -1, nil
	case rows >= 0 || !read:
		return rows, nil
	}
	f.opts.Note = func(string, ...any) {}
	again, err := source.Open(f.path, f.inputs, f.opts)
	if err != nil {
		return 0, err
	}
	defer again.Close()
	return skip(ctx, again, math.MaxInt)
}

// openInputs gives each file the inputs that it may supply: the one it is named
// for, or else those still left, in the model's order.
func (j *job) openInputs() error {
	left, err := j.modelInputs()
	if err != nil {
		return err
	}
	for _, named := range []bool{true, false} {
		if !named {
			left = j.requiredFirst(left)
		}
		for _, in := range j.Inputs {
			if (in.Name != "") != named {
				continue
			}
			offered, err := j.offer(left, in)
			if err != nil {
				return err
			}
			if left, err = j.open(in.Value, offered, left); err != nil {
				return err
			}
		}
	}
	for _, in := range left {
		if !j.spec(in.Name).Optional {
			return errors.Errorf("nothing supplies the model's input %q; add --input %s=FILE", in.Name, in.Name)
		}
	}
	if j.Source.IDColumn != "" && j.ids < 0 {
		return errors.Errorf("no input has a column, key or array named %q", j.Source.IDColumn)
	}
	return nil
}

// requiredFirst moves the inputs that may be left out to the end, unless there are files to spare for them.
func (j *job) requiredFirst(left []source.Input) []source.Input {
	var required, optional []source.Input
	for _, in := range left {
		if j.spec(in.Name).Optional {
			optional = append(optional, in)
		} else {
			required = append(required, in)
		}
	}
	if unnamed := slices.DeleteFunc(slices.Clone(j.Inputs), func(in Named) bool { return in.Name != "" }); len(unnamed) > len(required) {
		return left
	}
	return append(required, optional...)
}

func (j *job) offer(left []source.Input, in Named) ([]source.Input, error) {
	i := slices.IndexFunc(left, func(l source.Input) bool { return l.Name == in.Name })
	switch {
	case in.Name == "" && len(left) > 0:
		return slices.Clone(left), nil
	case in.Name == "":
		return nil, errors.Errorf("%s is one input too many: the model takes %s", in.Value, j.inputNames())
	case i >= 0:
		return []source.Input{left[i]}, nil
	case j.spec(in.Name).Name != "":
		return nil, errors.Errorf("the input %q is given twice", in.Name)
	}
	return nil, errors.Errorf("the model has no input %q; it takes %s", in.Name, j.inputNames())
}

// open adds a file to the job, and returns the inputs that are then left.
func (j *job) open(path string, offered, left []source.Input) ([]source.Input, error) {
	s, err := source.Open(path, offered, j.Source)
	if err != nil {
		return nil, err
	}
	f, about := file{s, path, offered, j.Source}, s.About()
	j.files, j.constants = append(j.files, f), append(j.constants, about.Constants...)
	if about.IDName != "" && j.ids < 0 {
		j.ids, j.idName = len(j.sources), about.IDName
	}
	if f.hasRows() {
		j.sources = append(j.sources, s)
	}
	supplied := map[string]bool{}
	for _, c := range about.Constants {
		supplied[c.Input.Name] = true
	}
	for _, field := range about.Fields {
		if spec := j.spec(field.Input.Name); !isTensor(spec) {
			return nil, errors.Errorf("%s: the model's input %q is %s, so it cannot be given by row; a number can come from an array with no dimensions", path, spec.Name, spec.Type)
		}
		supplied[field.Input.Name] = true
	}
	return slices.DeleteFunc(left, func(in source.Input) bool { return supplied[in.Name] }), nil
}

func isTensor(spec model.Spec) bool { return spec.Type == "Tensor" || spec.Type == "Optional[Tensor]" }

func (j *job) modelInputs() ([]source.Input, error) {
	var inputs []source.Input
	for _, spec := range j.signature.Inputs {
		in := source.Input{Name: spec.Name}
		in.Row.DType, _ = tensor.ParseDType(string(spec.DType))
		if len(spec.Shape) > 0 {
			in.Row.Shape = spec.Shape[1:]
		}
		inputs = append(inputs, in)
	}
	for _, t := range j.DTypes {
		if t.Name != "" && j.spec(t.Name).Name == "" {
			return nil, errors.Errorf("--dtype: the model has no input %q; it takes %s", t.Name, j.inputNames())
		}
		for i, in := range inputs {
			if in.Name == t.Name || t.Name == "" && in.Row.DType == 0 && isTensor(j.spec(in.Name)) {
				inputs[i].Row.DType, _ = tensor.ParseDType(t.Value)
			}
		}
	}
	return inputs, nil
}

// spec returns the model's input of that name, or a zero one.
func (j *job) spec(name string) model.Spec {
	for _, spec := range j.signature.Inputs {
		if spec.Name == name {
			return spec
		}
	}
	return model.Spec{}
}

func (j *job) inputNames() string {
	names := make([]string, len(j.signature.Inputs))
	for i, spec := range j.signature.Inputs {
		names[i] = spec.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}
