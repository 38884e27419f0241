package layer

// Activation is a function of each element, by transformers' name.
type Activation string

var activations = map[Activation]func(Value) Value{
	"gelu": Value.GELU, "gelu_python": Value.GELU,
	"gelu_new": Value.GELUTanh, "gelu_fast": Value.GELUTanh, "gelu_accurate": Value.GELUTanh, "gelu_pytorch_tanh": Value.GELUTanh,
	"quick_gelu": func(x Value) Value { return x.Mul(x.Scale(1.702).Sigmoid()) },
	"linear":     func(x Value) Value { return x },
	"relu":       Value.ReLU, "silu": Value.SiLU, "swish": Value.SiLU, "tanh": Value.Tanh, "sigmoid": Value.Sigmoid,
}

// Apply refuses a name that we lack.
func (a Activation) Apply(m Module, x Value) Value {
	if f := activations[a]; f != nil {
		return f(x)
	}
	m.Refuse("an activation", a)
	return x
}

// SoftCap keeps x within a limit each way, by a tanh. A limit of 0 is none.
func SoftCap(x Value, limit float64) Value {
	if limit == 0 {
		return x
	}
	return x.Scale(1 / limit).Tanh().Scale(limit)
}

// MLP widens each row, activates it and narrows it again.
type MLP struct {
	Up, Down   string // the names of its layers
	Linear     Linear // their kind, and the outputs of Up
	Activation Activation
}

// Apply keeps the shape of x.
func (l MLP) Apply(m Module, x Value) Value {
	inner := l.Activation.Apply(m, l.Linear.Apply(m.At(l.Up), x))
	return l.Linear.To(Width(x)).Apply(m.At(l.Down), inner)
}

// GatedMLP multiplies the widened row by an activated gate.
type GatedMLP struct {
	// Gate, Up and Down are the names of its layers. With no Gate, Up gives that first.
	Gate, Up, Down string
	Linear         Linear // their kind, and the width of the gate
	Activation     Activation
}

// Apply keeps the shape of x.
func (l GatedMLP) Apply(m Module, x Value) Value {
	var gate, up Value
	if l.Gate == "" {
		both := l.Linear.To(2*l.Linear.Outputs).Apply(m.At(l.Up), x).Chunks(2)
		gate, up = both[0], both[1]
	} else {
		gate, up = l.Linear.Apply(m.At(l.Gate), x), l.Linear.Apply(m.At(l.Up), x)
	}
	return l.Linear.To(Width(x)).Apply(m.At(l.Down), l.Activation.Apply(m, gate).Mul(up))
}
