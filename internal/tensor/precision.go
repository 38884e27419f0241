package tensor

// Precision is what a user asks of a model's heavy layers. The compiler then chooses a Format for each.
// Its values are the names that model.Precision and the command line use.
type Precision string

// The precisions. Package model documents them.
const (
	AsExported Precision = ""
	InBFloat16 Precision = "bf16"
	InInt8     Precision = "int8"
	InInt4     Precision = "int4"
)

var usualFormats = map[Precision]Format{AsExported: Float32Weights, InBFloat16: BFloat16Weights, InInt8: Rotated8, InInt4: Rotated5}

// Usual returns the format that most linear layers get.
func (p Precision) Usual() Format { return usualFormats[p] }

// Known reports whether a user may ask for p.
func (p Precision) Known() bool { return p.Usual() != "" }

// Rounds reports whether p rounds weights to integers.
func (p Precision) Rounds() bool { return p == InInt8 || p == InInt4 }
