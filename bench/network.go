package main

// The files that the networks' scripts write.
const (
	exportedFile = "exported.pt2"
	tracedFile   = "traced.pt"
	onnxFile     = "model.onnx"
	fusedFile    = "fused.onnx"
)

// checkpointFolder holds a model as it is published.
const checkpointFolder = "checkpoint"

// network is a model that a script in peers saves, with its inputs and eager PyTorch's result.
type network struct {
	name, title string
	script      string
	inputsFile  string   // "": one row in an npz file
	inputs      []string // the arrays in that npz file
	packages    []string // the lists in peers that its Python needs, beyond the usual one

	attends, transformer bool
	// Whether much of its work is in convolutions, and in linear or recurrent layers.
	convolves, multiplies bool
}

// folder names what is made for it. The suite has models of the same names as others.
func (net *network) folder() string {
	if net.script == suiteScript {
		return "suite-" + net.name
	}
	return net.name
}
