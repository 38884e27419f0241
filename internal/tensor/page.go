package tensor

// PageType is how attention keeps keys and values, and so how it multiplies them. A decoder's cache has one,
// and so does the attention of any other model. cgo/kernels/attention/page.h describes them.
type PageType struct {
	// Values is the dtype of the values. Operators know the type by it, and an array that holds a page has it.
	Values DType
}

// The types of page. In the last two, keys are 16-bit integers, and each key and each value has a scale.
var (
	Float32Pages = PageType{Float32}
	Int16Pages   = PageType{Int16}
	Int8Pages    = PageType{Int8}
)
