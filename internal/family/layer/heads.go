package layer

import "cmp"

// Func is a layer that is written as a function, such as a family's head.
type Func func(m Module, x Value) Value

// Apply calls f.
func (f Func) Apply(m Module, x Value) Value { return f(m, x) }

// At returns a layer whose weights have a name below the module that it is given.
func At(name string, l Layer) Func {
	return func(m Module, x Value) Value { return l.Apply(m.At(name), x) }
}

// Classifier is a linear layer with an output for each label.
type Classifier struct{ NoBias bool }

// Apply takes the number of labels from the weights, where the config has none or an adapter brought the layer.
func (c Classifier) Apply(m Module, x Value) Value {
	labels := m.Labels
	if w := m.weights.Tensors[m.path+"weight"]; w != nil && len(w.Shape) == 2 && (labels == 0 || w.Adapted) {
		labels = w.Shape[0]
	}
	return Linear{Outputs: labels, Biased: !c.NoBias}.Apply(m, x)
}

// Pooler is BERT's summary of a text: its first token, through a dense layer and a tanh.
type Pooler struct{}

// Apply gives a row for each text.
func (Pooler) Apply(m Module, x Value) Value {
	return Dense(Width(x)).Apply(m, m.Texts.First(x)).Tanh()
}

// Transform is the dense layer, activation and norm with which an encoder's head begins.
type Transform struct {
	Dense, Normed string // the names of its layers
	Linear        Linear // its kind, and its outputs if they are not as many as its inputs
	Activation    Activation
	Norm          Layer
}

// Apply gives a row for each of x's.
func (t Transform) Apply(m Module, x Value) Value {
	return t.Norm.Apply(m.At(t.Normed), t.Activation.Apply(m, t.Linear.To(cmp.Or(t.Linear.Outputs, Width(x))).Apply(m.At(t.Dense), x)))
}
