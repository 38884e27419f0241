package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// benchInput is an array to make up.
type benchInput struct {
	Name string
	tensor.Type
	Keyword bool // it is part of a dict or a list, or follows one that is, or one that is left out
}

func (in benchInput) String() string {
	return printable(in.Name) + "=" + shapeText(in.Shape) + ":" + in.DType.String()
}

// parseShapes reads values of --shape. A name or a dtype that was left out is zero.
func parseShapes(args []string) ([]benchInput, error) {
	inputs := make([]benchInput, len(args))
	for i, arg := range args {
		named := splitName(arg)
		sizes, typeName, typed := strings.Cut(named.Value, ":")
		dtype, known := tensor.ParseDType(typeName)
		if typed && !known {
			return nil, usagef("--shape %s: name a type such as float32 or int64", arg)
		}
		inputs[i] = benchInput{Name: named.Name, Type: tensor.Type{DType: dtype, Shape: []int{}}}
		if sizes == scalarShape {
			continue
		}
		for text := range strings.SplitSeq(sizes, "x") {
			size, err := strconv.Atoi(text)
			if err != nil || size < 0 {
				return nil, usagef("--shape %s: write [NAME=]1x3x224x224[:DTYPE]", arg)
			}
			inputs[i].Shape = append(inputs[i].Shape, size)
		}
	}
	return inputs, nil
}

func takesTensor(spec program.Spec) bool {
	return spec.Annotation == "Tensor" || spec.Annotation == "Optional[Tensor]"
}

// bindShapes gives each input its shape: one by its name, else the next without a name, else the file's.
func bindShapes(specs []program.Spec, shapes []benchInput) ([]benchInput, error) {
	var names []string
	for _, spec := range specs {
		if takesTensor(spec) {
			names = append(names, spec.Name)
		}
	}
	given := map[string]benchInput{}
	var unnamed []benchInput
	for _, shape := range shapes {
		switch _, twice := given[shape.Name]; {
		case shape.Name == "":
			unnamed = append(unnamed, shape)
		case twice:
			return nil, usagef("--shape names %q twice", shape.Name)
		case !slices.Contains(names, shape.Name):
			return nil, usagef("--shape names %q, but the model's tensors are %q", shape.Name, names)
		default:
			given[shape.Name] = shape
		}
	}
	for _, name := range names {
		if _, ok := given[name]; !ok && len(unnamed) > 0 {
			given[name], unnamed = unnamed[0], unnamed[1:]
		}
	}
	if len(unnamed) > 0 {
		return nil, usagef("there are %d shapes, but the model's tensors are %q", len(shapes), names)
	}

	var inputs []benchInput
	var byName bool
	for i, spec := range specs {
		in, ok := given[spec.Name]
		switch {
		case !ok && spec.Optional:
			continue
		case !takesTensor(spec):
			return nil, errors.Errorf("bench makes only inputs that are tensors, and %q (%s) is not one; time this model with a Go benchmark", spec.Name, spec.Annotation)
		case !ok:
			if in.Shape = savedShape(spec); in.Shape == nil {
				return nil, usagef("the file does not give the shape of %q; add --shape, as in --shape %s=1x64:float32", spec.Name, spec.Name)
			}
		}
		in.DType = cmp.Or(in.DType, spec.DType, tensor.Float32)
		byName = byName || len(inputs) < i || strings.ContainsAny(spec.Name, ".[")
		inputs = append(inputs, benchInput{spec.Name, in.Type, byName})
	}
	return inputs, nil
}

// savedShape is the example that the model was saved with, else its shape with one row, else nil.
func savedShape(spec program.Spec) []int {
	if spec.Example != nil {
		return spec.Example
	}
	shape := slices.Clone(spec.Shape)
	if len(shape) > 0 && shape[0] < 0 {
		shape[0] = 1
	}
	if slices.Contains(shape, -1) {
		return nil
	}
	return shape
}

// argument makes the input, as Predict takes it.
func (in benchInput) argument(m *ndarray.NDManager) (any, error) {
	var a *ndarray.NDArray
	if kind := in.DType.Kind(); kind == tensor.Float || kind == tensor.Complex {
		a = m.Randn(ndarray.Float32, in.Shape...).To(ndarray.DType(in.DType.String()))
	} else {
		a = m.Ones(ndarray.DType(in.DType.String()), in.Shape...)
	}
	if err := a.Err(); err != nil || !in.Keyword {
		return a, errors.WithMessagef(err, "make the input %v", in)
	}
	return ndarray.Kw(in.Name, a), nil
}
