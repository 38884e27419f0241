// Package program says what a loaded model can do, whether our compiler made it or libtorch runs it whole.
package program

import (
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Options are the choices that a program must honour or refuse.
type Options struct {
	Precision   tensor.Precision
	Unoptimized bool
	Workers     int // the most calls that may run at once
	// Spread, which may be nil, lends the load more cores. It calls step on each, until a call says that there is no more to do.
	Spread func(step func() (more bool))
}

// Program is a loaded model. Package model does all the waiting (for a batch, for a stateful
// model's turn and at the gate), and never closes a program while a call is running.
type Program interface {
	// Info describes the model. It does not change.
	Info() *Info
	// Prepare checks a call's arguments. The method is "forward" unless the user
	// named another. Any goroutine may call it.
	Prepare(method string, args ops.Arguments) (Call, error)
	// Clone returns a program that shares the weights, with its own state as it was
	// loaded. Either may be closed first.
	Clone() (Program, error)
	// Close frees the program. It is called once.
	Close()
}

// Call is a checked call, ready for ops.Invoke.
type Call struct {
	Target native.Object
	Args   []any
	// Result arranges the target's results as the model's one output, using []any,
	// native.Tuple and native.Dict. If it is nil, there is one result and that is the output.
	Result func(results []any) any
}

// Info describes a model.
type Info struct {
	Format          string // "exported program", "TorchScript" or "AOTInductor package"
	Inputs, Outputs []Spec
	Methods         []string // those besides forward
	Stateful        bool
	Quantized       *Quantized // nil unless its weights are stored rounded
	// SetUp means that no operator compiles or chooses its kernels on first use, as libtorch's heavy ones do.
	SetUp      bool
	Parameters int64          // elements in the weights; 0 if the file does not say
	Operators  map[string]int // uses of each; nil if the file does not say
}

// Spec describes one input or output, as far as the file says.
type Spec struct {
	Name       string
	Annotation string // as Python would write it: "Tensor", "int", "List[Tensor]"
	tensor.Type
	Example  []int // the sizes that the model was saved with, if it is safe to warm up on zeros of them
	Optional bool  // an input that may be left out
}

// Quantized describes the weights of a checkpoint that `ndtorch quantize` wrote.
type Quantized struct {
	Precision tensor.Precision `json:"precision"`
	Version   int              `json:"version"`
	// Formats counts the weights that are stored in each.
	Formats map[tensor.Format]int `json:"formats"`
}
