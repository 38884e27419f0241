package signature

import (
	"strconv"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/program"
)

// InputSpecs describes each leaf of the parameters.
func (s *Signature) InputSpecs() []program.Spec {
	specs := make([]program.Spec, len(s.Inputs))
	for i, input := range s.Inputs {
		if input.Value != nil {
			specs[i] = describe(input.Name, input.Value)
			specs[i].Example, specs[i].Optional = input.Example, input.Optional
		} else {
			specs[i] = describe(input.Name, input.Fixed)
			specs[i].Optional = true
		}
	}
	return specs
}

// OutputSpecs describes each leaf of the result, given the operand that it is.
func (s *Signature) OutputSpecs(operand func(index int) any) []program.Spec {
	var specs []program.Spec
	s.Result.Leaves("", func(index int, name string) {
		if s.Result.Kind != Dict {
			name = "output_" + strconv.Itoa(index)
		}
		specs = append(specs, describe(name, operand(index)))
	})
	return specs
}

var typeNames = map[graph.Kind]string{graph.Tensor: "Tensor", graph.Int: "int", graph.Float: "float", graph.Bool: "bool"}

func describe(name string, operand any) program.Spec {
	spec := program.Spec{Name: name, Annotation: "Any"}
	switch v := operand.(type) {
	case nil:
		spec.Annotation = "None"
	case bool:
		spec.Annotation = "bool"
	case int64, uint64:
		spec.Annotation = "int"
	case float64:
		spec.Annotation = "float"
	case string:
		spec.Annotation = "str"
	case *graph.Value:
		spec.Annotation = typeNames[v.Kind]
		spec.Type = v.Type()
	}
	return spec
}
