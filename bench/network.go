package main

// The files that the networks' scripts write.
const (
	exportedFile = "exported.pt2"
	tracedFile   = "traced.pt"
	onnxFile     = "model.onnx"
	fusedFile    = "fused.onnx"
)

// network is a model that a script in peers saves, with its inputs and eager PyTorch's result.
type network struct {
	name, title string
	script      string
	inputsFile  string   // "": one row in an npz file
	inputs      []string // the arrays in that npz file
	int8        float64  // the most deviation allowed in that precision

	attends, transformer bool
}
