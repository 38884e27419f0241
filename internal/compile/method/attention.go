package method

import (
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Cache returns the type of a decoder's pages. Its steps wait for them, so it is the smallest that is as exact as was asked.
func Cache(asked tensor.Precision) tensor.PageType {
	switch asked {
	case tensor.AsExported:
		return tensor.Float32Pages
	case tensor.InBFloat16: // A CPU that has bfloat16 multiplies these at least as fast.
		return tensor.Int16Pages
	}
	return tensor.Int8Pages
}

// Attention returns the type of page for keys and values that come with their queries. It is reduced only where that is faster.
func Attention(asked tensor.Precision) tensor.PageType {
	if asked == tensor.AsExported {
		return tensor.Float32Pages
	}
	switch native.KernelsFor(tensor.InInt8) {
	case "avx2vnni", "avx512vnni":
		return Cache(asked)
	case "avx2": // Shares of 8-bit values would have 7 bits, which cost more accuracy than they save time.
		return tensor.Int16Pages
	}
	return tensor.Float32Pages // These multiply 16-bit integers no faster than float32.
}
