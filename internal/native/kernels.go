package native

import "github.com/ndtorch/ndtorch/internal/tensor"

var (
	kernelsExist     = NewEntry("kernels_exist")
	operatorIsRandom = NewEntry("operator_is_random")
)

// VectorLanes is the most that the kernels pad a layer's outputs to a multiple of.
const VectorLanes = 16

// HasKernels reports whether this CPU can run the ndtorch:: operators at a precision.
func HasKernels(precision tensor.Precision) bool {
	reply, err := kernelsExist.Do(string(precision))
	return err == nil && reply.Bool()
}

// Random reports whether the operator may draw random numbers, given the right arguments.
func (op *Operator) Random() bool {
	reply, err := operatorIsRandom.Do(op.Name, op.Overload)
	return err != nil || reply.Bool()
}
