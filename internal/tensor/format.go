package tensor

// Format is how a packed layer keeps its weights. Each names a record in cgo/kernels/weights, which
// also says what numbers it multiplies.
type Format string

// The formats.
const (
	Float32Weights  Format = "float32"
	BFloat16Weights Format = "bfloat16"
	// These two keep a file's 16 bits, and multiply in float32.
	BFloat16Halves Format = "bfloat16_halves"
	Float16Halves  Format = "float16_halves"
	// These multiply integers, and have one scale for each output. The first is for the levels of a
	// quantised program, the rotated ones are for linear layers, and the last two are for convolutions.
	Int8Weights Format = "int8"
	Rotated8    Format = "rotated8"
	Rotated5    Format = "rotated5"
	Pixel8      Format = "pixel8"
	Pixel16     Format = "pixel16"
)

// Rotates reports whether the format is one of those that linear layers are rounded to.
func (f Format) Rotates() bool { return f == Rotated8 || f == Rotated5 }

// storedBits is what a weight takes in each format that a file may have.
var storedBits = map[Format]int{Rotated8: 8, Rotated5: 5}

// StoredBytes returns the size of the levels for so many inputs of one output, or 0 if no file has this format.
func (f Format) StoredBytes(inputs int) int {
	const block = 32
	return (inputs + block - 1) / block * block / 8 * storedBits[f]
}
