package tensor

// Precision is the arithmetic of a model's packed layers. Its values are the names that
// model.Precision, the command line and the ndtorch:: operators all use.
type Precision string

// The precisions. Package model documents them.
const (
	AsExported Precision = ""
	InBFloat16 Precision = "bf16"
	InInt8     Precision = "int8"
	InInt4     Precision = "int4"
)

// The compiler may choose these for a layer that waits for memory. The first two multiply in float32,
// and suit weights that were stored in 16 bits. The last is InInt8 with smaller scales.
const (
	HalvesBFloat16 Precision = "halves_bf16"
	HalvesFloat16  Precision = "halves_f16"
	Blocks8        Precision = "blocks8"
)

// Known reports whether a user may ask for p.
func (p Precision) Known() bool {
	return p == AsExported || p == InBFloat16 || p == InInt8 || p == InInt4
}
