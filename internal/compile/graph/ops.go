package graph

import "strings"

// The operators that the executor has itself. Their arguments go by position.
const (
	// OpUnpack gives one output for each element of its one argument, a list.
	OpUnpack = "plan::unpack"
	// OpIf runs its first block if its one argument, a bool or a tensor of one element, is true,
	// and otherwise its second. Its outputs are that block's.
	OpIf = "plan::if"
	// OpWhile carries its arguments through a loop, and gives their last values. Both of its blocks
	// take them as inputs: the first says whether to go on, the second gives their next values.
	OpWhile = "plan::while"
	// OpScan runs its one block for each row of the tensors in its second argument, a list, carrying
	// the values in its first. The block takes the carried values and the rows, and gives the next
	// carried values and then any others. The outputs are the last carried values and the others, stacked.
	OpScan = "plan::scan"
	// OpAutocast runs its one block with CPU autocast set by its arguments (dtype, enabled), and
	// gives that block's outputs. Operators inside may compute in another dtype than their inputs'.
	OpAutocast = "plan::autocast"

	// ScalarPrefix starts the operators on Int, Float and Bool values. They follow Python:
	//
	//	add sub mul truediv floordiv mod pow lshift rshift and or xor max min eq ne lt le gt ge
	//	neg pos abs not trunc floor ceil round float sqrt ite
	ScalarPrefix = "scalar::"
)

// Builtin reports whether the executor runs the node itself, and not through the dispatcher.
func (n *Node) Builtin() bool {
	return strings.HasPrefix(n.Op, "plan::") || strings.HasPrefix(n.Op, ScalarPrefix)
}

// Writes reports whether the node changes any argument in place.
func (n *Node) Writes() bool {
	for _, arg := range n.Args {
		if arg.Written {
			return true
		}
	}
	return false
}
