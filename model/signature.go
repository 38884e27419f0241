package model

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Signature describes a model's forward, as far as its file says.
type Signature struct {
	Inputs, Outputs []Spec
	// Methods lists a TorchScript module's other methods, for Invoke.
	Methods []string
	// Stateful says that the model writes its own state, or may, so that its calls run one at a time.
	Stateful bool
}

// Spec describes one input or output.
type Spec struct {
	Name string
	// Type is as Python would annotate it: "Tensor", "int", "List[Tensor]".
	Type string
	// DType is "" where the file does not say.
	DType ndarray.DType
	// Shape has -1 for a size that may vary. It is nil where the file does not say.
	Shape []int
	// Optional marks an input that may be left out.
	Optional bool
}

// Signature returns the model's inputs and outputs. It works after Close too.
func (model *Model) Signature() Signature {
	info := model.network().Info()
	if info == nil {
		return Signature{}
	}
	return Signature{Inputs: specs(info.Inputs), Outputs: specs(info.Outputs), Methods: slices.Clone(info.Methods), Stateful: info.Stateful}
}

func specs(internal []program.Spec) []Spec {
	list := make([]Spec, len(internal))
	for i, s := range internal {
		list[i] = Spec{Name: s.Name, Type: s.Annotation, DType: ndarray.DType(s.DType.String()), Shape: slices.Clone(s.Shape), Optional: s.Optional}
	}
	return list
}
