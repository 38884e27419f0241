package method

import "github.com/ndtorch/ndtorch/internal/tensor"

// fewestRounded is the narrowest layer that is rounded to integers. Fewer inputs are often raw features, of
// very different scales, and fewer outputs do not repay rounding the input.
const fewestRounded = 32

// narrowestCoarseTable is the narrowest table that Int4 keeps in 5 bits. As a head, a table in 5 bits costs as much
// accuracy as ten blocks of layers. Narrow models have the least to spare.
const narrowestCoarseTable = 2048

// Linear returns the format for a linear layer. Whether that is a rounded one does not depend on the CPU.
func Linear(outputs, inputs int64, asked tensor.Precision) tensor.Format {
	if asked != tensor.InBFloat16 && min(outputs, inputs) < fewestRounded {
		return tensor.Float32Weights
	}
	return asked.Usual()
}

// Narrow returns the format for a layer that waits for its weights, or for a table, which may also
// be such a layer. It is the smallest that is as exact as was asked. `saved` is the weights' dtype in their file.
func Narrow(inputs int64, isTable bool, saved tensor.DType, asked tensor.Precision) tensor.Format {
	switch {
	case asked == tensor.InInt4 && inputs >= fewestRounded && (!isTable || inputs >= narrowestCoarseTable):
		return tensor.Rotated5
	case (asked == tensor.InInt8 || asked == tensor.InInt4) && inputs >= fewestRounded:
		return tensor.Rotated8
	case asked == tensor.InBFloat16 && !isTable:
		return tensor.BFloat16Weights
	case saved == tensor.BFloat16:
		return tensor.BFloat16Halves
	case saved == tensor.Float16:
		return tensor.Float16Halves
	}
	return tensor.Float32Weights
}
