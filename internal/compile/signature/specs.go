package exported

import (
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/program"
)

// InputSpecs describes each leaf of the parameters.
func (f *Interface) InputSpecs() []program.Spec {
	specs := make([]program.Spec, len(f.Inputs))
	for i, input := range f.Inputs {
		if input.Value != nil {
			specs[i] = describe(input.Name, input.Value)
			specs[i].Example = input.example
		} else {
			specs[i] = describe(input.Name, input.Fixed)
			specs[i].Optional = true
		}
	}
	return specs
}

// OutputSpecs describes each leaf of the result, given the operand that it is.
func (f *Interface) OutputSpecs(operand func(index int) any) []program.Spec {
	var specs []program.Spec
	f.Result.Leaves("", func(index int, name string) {
		if f.Result.Kind != Dict {
			name = "output_" + strconv.Itoa(index)
		}
		specs = append(specs, describe(name, operand(index)))
	})
	return specs
}

func (t *tensorJSON) exampleShape() []int {
	if t == nil {
		return nil
	}
	shape := make([]int, len(t.Sizes))
	for i, size := range t.Sizes {
		if size.Expr != nil {
			size = size.Expr.Hint
		}
		if size.Int == nil {
			return nil
		}
		shape[i] = int(*size.Int)
	}
	return shape
}

var typeNames = map[graph.Kind]string{graph.Tensor: "Tensor", graph.Int: "int", graph.Float: "float", graph.Bool: "bool"}

func describe(name string, operand any) program.Spec {
	spec := program.Spec{Name: name, Annotation: "Any"}
	switch v := operand.(type) {
	case nil:
		spec.Annotation = "None"
	case bool:
		spec.Annotation = "bool"
	case int64:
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

// Info describes the program as the file has it. Whether it is stateful shows only once it is lowered.
func (p *Program) Info() *program.Info {
	info := &program.Info{
		Format:    "exported program",
		Inputs:    p.InputSpecs(),
		Outputs:   p.OutputSpecs(func(i int) any { return p.Graph.Body.Outputs[i] }),
		Operators: map[string]int{},
	}
	custom := false
	for n := range p.Graph.Nodes() {
		if n.Op != graph.OpUnpack {
			info.Operators[n.Op]++
		}
		custom = custom || !n.Builtin() && !strings.HasPrefix(n.Op, "aten::")
	}
	if custom { // Its operators may not be safe on zeros.
		for i := range info.Inputs {
			info.Inputs[i].Example = nil
		}
	}
	counted := map[*graph.Storage]bool{}
	for v := range p.Graph.Uses() {
		if v.Weight != nil && !counted[v.Weight.Storage] {
			counted[v.Weight.Storage] = true
			info.Parameters += v.Weight.Storage.Size / int64(v.DType.Size())
		}
	}
	return info
}
