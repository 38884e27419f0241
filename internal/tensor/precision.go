package tensor

// Precision is the arithmetic of a model's packed layers. Its values are the names that
// model.Precision, the command line and the ndtorch:: operators all use.
type Precision string

// The precisions. Package model documents them.
const (
	AsExported Precision = ""
	InBFloat16 Precision = "bf16"
	InInt8     Precision = "int8"
)

// Known reports whether p is one of the constants.
func (p Precision) Known() bool { return p == AsExported || p == InBFloat16 || p == InInt8 }
