package method

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// fewestRounded is the narrowest layer that is rounded to integers. Fewer inputs are often raw features, of
// very different scales, and fewer outputs do not repay rounding the input.
const fewestRounded = 32

// narrowestCoarseTable is the narrowest table that Int4 keeps in 5 bits. As a head, a table in 5 bits costs as much
// accuracy as ten blocks of layers. Narrow models have the least to spare.
const narrowestCoarseTable = 2048

// longestExactTable has so many rows. Tables of positions and of types are small, and every token reads them.
const longestExactTable = 1024

// Rounding returns the format that a linear layer or a table is rounded to, or "". A quantized checkpoint must give
// every graph on every CPU what rounding at load does, so nothing but these arguments may decide it.
func Rounding(outputs, inputs int64, isTable bool, asked tensor.Precision) tensor.Format {
	switch {
	case !asked.Rounds() || min(outputs, inputs) < fewestRounded || isTable && outputs <= longestExactTable:
		return ""
	case isTable && inputs < narrowestCoarseTable:
		return tensor.Rotated8
	}
	return asked.Usual()
}

// StoredFilters is [Rounding] for a checkpoint's convolution of so many input channels. It makes the file small, and
// leaves open how the layer is computed.
func StoredFilters(inputs int64, asked tensor.Precision) tensor.Format {
	const widestExact = 64 // The narrow layers at the start of a network are small, and cause most of its error.
	if !asked.Rounds() || inputs <= widestExact {
		return ""
	}
	return tensor.Rotated8
}

// Linear returns the format for a linear layer, rounded or not.
func Linear(outputs, inputs int64, asked tensor.Precision) tensor.Format {
	return cmp.Or(Rounding(outputs, inputs, false, asked), Floats(false, asked))
}

// Floats returns the format for a linear layer that is not rounded, and may also be a table.
func Floats(isTable bool, asked tensor.Precision) tensor.Format {
	if asked == tensor.InBFloat16 && !isTable {
		return tensor.BFloat16Weights
	}
	return tensor.Float32Weights
}

// Narrow is [Floats] for a layer that waits for its weights, or for a table. It is the smallest that is as exact as
// was asked. `saved` is the weights' dtype in their file.
func Narrow(isTable bool, saved tensor.DType, asked tensor.Precision) tensor.Format {
	switch format := Floats(isTable, asked); {
	case format != tensor.Float32Weights:
		return format
	case saved == tensor.BFloat16:
		return tensor.BFloat16Halves
	case saved == tensor.Float16:
		return tensor.Float16Halves
	}
	return tensor.Float32Weights
}
