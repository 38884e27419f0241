package native

import (
	"math"
	"runtime"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

var (
	kernelsFor       = NewEntry("kernels_for")
	operatorIsRandom = NewEntry("operator_is_random")
)

// VectorLanes is the most that the kernels pad a layer's outputs to a multiple of.
const VectorLanes = 16

// FewestLanes returns how many floats a vector holds in the narrowest kernels for this kind of CPU.
func FewestLanes() int64 {
	if runtime.GOARCH == "arm64" {
		return 4
	}
	return 8
}

// KernelsFor names the instruction set whose kernels serve a precision, such as
// "avx2" or "neon". It returns "" if this CPU has none.
func KernelsFor(precision tensor.Precision) string {
	reply, err := kernelsFor.Do(string(precision.Usual()))
	if err != nil {
		return ""
	}
	return reply.Text()
}

// HasKernels reports whether this CPU can run the ndtorch:: operators at a precision.
func HasKernels(precision tensor.Precision) bool { return KernelsFor(precision) != "" }

// TakesFullUint8 reports whether the int8 kernels take inputs of all 8 bits, and not just of 7.
func TakesFullUint8() bool {
	reply, err := kernelsFor.Do(string(tensor.Int8Weights))
	return err == nil && reply.Text() != "" && reply.Int() > math.MaxUint8
}

// Random reports whether the operator may draw random numbers, given the right arguments.
func (op *Operator) Random() bool {
	reply, err := operatorIsRandom.Do(op.Name, op.Overload)
	return err != nil || reply.Bool()
}
