package job

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

// openInputs gives each file the inputs that it may supply: the one it is named
// for, or else those still left, in the model's order.
func (w *networkWork) openInputs() error {
	left, err := w.modelInputs()
	if err != nil {
		return err
	}
	for _, named := range []bool{true, false} {
		if !named {
			left = w.requiredFirst(left)
		}
		for _, in := range w.Inputs {
			if (in.Name != "") != named {
				continue
			}
			offered, err := w.offer(left, in)
			if err != nil {
				return err
			}
			if left, err = w.supply(in, offered, left); err != nil {
				return err
			}
		}
	}
	for _, in := range left {
		if !w.spec(in.Name).Optional {
			return errors.Errorf("nothing supplies the model's input %q; add --input %s=FILE", in.Name, in.Name)
		}
	}
	return nil
}

// requiredFirst moves the inputs that may be left out to the end, unless there are files to spare for them.
func (w *networkWork) requiredFirst(left []source.Input) []source.Input {
	var required, optional []source.Input
	for _, in := range left {
		if w.spec(in.Name).Optional {
			optional = append(optional, in)
		} else {
			required = append(required, in)
		}
	}
	if unnamed := slices.DeleteFunc(slices.Clone(w.Inputs), func(in Named) bool { return in.Name != "" }); len(unnamed) > len(required) {
		return left
	}
	return append(required, optional...)
}

func (w *networkWork) offer(left []source.Input, in Named) ([]source.Input, error) {
	i := slices.IndexFunc(left, func(l source.Input) bool { return l.Name == in.Name })
	switch {
	case in.Name == "" && len(left) > 0:
		return slices.Clone(left), nil
	case in.Name == "":
		return nil, errors.Errorf("%s is one input too many: the model takes %s", in.Value, w.inputNames())
	case i >= 0:
		return []source.Input{left[i]}, nil
	case w.spec(in.Name).Name != "":
		return nil, errors.Errorf("the input %q is given twice", in.Name)
	}
	return nil, errors.Errorf("the model has no input %q; it takes %s", in.Name, w.inputNames())
}

// supply adds a file to the job, and returns the inputs that are then left.
func (w *networkWork) supply(in Named, offered, left []source.Input) ([]source.Input, error) {
	about, err := w.addFile(in, func(opts source.Options) (source.Source, error) { return source.Open(in.Value, offered, opts) })
	if err != nil {
		return nil, err
	}
	w.constants = append(w.constants, about.Constants...)
	supplied := map[string]bool{}
	for _, c := range about.Constants {
		supplied[c.Input.Name] = true
	}
	for _, field := range about.Fields {
		if spec := w.spec(field.Input.Name); !isTensor(spec) {
			return nil, errors.Errorf("%s: the model's input %q is %s, so it cannot be given by row; a number can come from an array with no dimensions", in.Value, spec.Name, spec.Type)
		}
		supplied[field.Input.Name] = true
	}
	return slices.DeleteFunc(left, func(in source.Input) bool { return supplied[in.Name] }), nil
}

func isTensor(spec model.Spec) bool { return spec.Type == "Tensor" || spec.Type == "Optional[Tensor]" }

func (w *networkWork) modelInputs() ([]source.Input, error) {
	var inputs []source.Input
	for _, spec := range w.signature.Inputs {
		in := source.Input{Name: spec.Name}
		in.Row.DType, _ = tensor.ParseDType(string(spec.DType))
		if len(spec.Shape) > 0 {
			in.Row.Shape = spec.Shape[1:]
		}
		inputs = append(inputs, in)
	}
	for _, t := range w.DTypes {
		if t.Name != "" && w.spec(t.Name).Name == "" {
			return nil, errors.Errorf("--dtype: the model has no input %q; it takes %s", t.Name, w.inputNames())
		}
		for i, in := range inputs {
			if in.Name == t.Name || t.Name == "" && in.Row.DType == 0 && isTensor(w.spec(in.Name)) {
				inputs[i].Row.DType, _ = tensor.ParseDType(t.Value)
			}
		}
	}
	return inputs, nil
}

// spec returns the model's input of that name, or a zero one.
func (w *networkWork) spec(name string) model.Spec {
	for _, spec := range w.signature.Inputs {
		if spec.Name == name {
			return spec
		}
	}
	return model.Spec{}
}

func (w *networkWork) inputNames() string {
	names := make([]string, len(w.signature.Inputs))
	for i, spec := range w.signature.Inputs {
		names[i] = spec.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}
