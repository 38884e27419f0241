package torchscript

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/file/pickle"
	"github.com/ndtorch/ndtorch/internal/native"
)

// tracedInputs returns the example that torch.jit.trace stored for forward, if
// there is one. It only informs, so one that cannot be read is passed over.
func tracedInputs(a *archive.Archive) []any {
	entry := a.Entry(a.Root() + "traced_inputs.pkl")
	if entry == nil {
		return nil
	}
	data, _ := entry.Bytes(1 << 20)
	value, _ := pickle.Decode(data)
	if byMethod, ok := value.(*pickle.Dict); ok {
		for i, key := range byMethod.Keys {
			if inputs, ok := byMethod.Values[i].(*pickle.List); ok && key == "forward" {
				return inputs.Items
			}
		}
	}
	return nil
}

func describe(schema *native.Schema, traced []any) (inputs, outputs []program.Spec) {
	for i, p := range schema.Parameters {
		spec := program.Spec{Name: p.Name, Annotation: p.Type.Text, Optional: p.HasDefault}
		if len(traced) == len(schema.Parameters) {
			if t, ok := traced[i].(*pickle.Tensor); ok {
				// A trace does not record which sizes its code depends on.
				spec.DType, spec.Shape, spec.Example = t.DType, slices.Repeat([]int{-1}, len(t.Shape)), t.Shape
			}
		}
		inputs = append(inputs, spec)
	}
	results := []native.Type{schema.Results[0].Type}
	if results[0].Kind == native.TupleKind {
		results = results[0].Members
	}
	for i, t := range results {
		outputs = append(outputs, program.Spec{Name: cmp.Or(t.Field, "output_"+strconv.Itoa(i)), Annotation: t.Text})
	}
	return inputs, outputs
}
