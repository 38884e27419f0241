package layer

import "github.com/ndtorch/ndtorch/internal/compile/build"

// Linear is torch.nn.Linear.
type Linear struct {
	Outputs int
	Biased  bool
	// Transposed is for GPT-2's Conv1D, which stores its inputs first.
	Transposed bool
	// Apart is optional. It is a bias, of any shape, that is not among the module's weights.
	Apart Value
}

// Dense returns a Linear with a bias.
func Dense(outputs int) Linear { return Linear{Outputs: outputs, Biased: true} }

// To returns the same kind of layer with another number of outputs.
func (l Linear) To(outputs int) Linear {
	l.Outputs = outputs
	return l
}

// Apply takes x of the shape [..., inputs].
func (l Linear) Apply(m Module, x Value) Value {
	var weight Value
	if l.Transposed {
		stored := m.transposedMatrix(Width(x), l.Outputs)
		weight = m.AtLoad(stored.Name, func() Value { return stored.Transpose(0, 1) })
	} else {
		weight = m.matrix(l.Outputs, Width(x))
	}
	bias := m.bias(l.Outputs, l.Biased)
	if own := bias; l.Apart.Value != nil {
		bias = m.AtLoad(l.Apart.Name, func() Value {
			if own.Value == nil {
				return l.Apart.Flatten(0)
			}
			return l.Apart.Flatten(0).Add(own)
		})
	}
	return build.Linear{Weight: weight, Bias: bias}.Apply(x)
}

// Embedding is torch.nn.Embedding.
type Embedding struct{ Rows, Width int }

// Apply gives the row of each id.
func (e Embedding) Apply(m Module, ids Value) Value {
	if ids.Value == m.Texts.IDs.Value {
		m.Vocabulary = e.Rows
	}
	return build.Embedding{Weight: m.transposedMatrix(e.Rows, e.Width)}.Apply(ids)
}

// Conv is torch.nn.Conv2d. Each pair is down, then across.
type Conv struct {
	Outputs               int
	Size, Stride, Padding [2]int
	Biased                bool
}

// Apply takes x of the shape [batch, channels, height, width].
func (c Conv) Apply(m Module, x Value) Value {
	inputs, _ := x.Size(1).Fixed()
	weight := m.matrix(c.Outputs, int(inputs), c.Size[0], c.Size[1])
	return build.Conv{Weight: weight, Bias: m.bias(c.Outputs, c.Biased), Stride: c.Stride[:], Padding: c.Padding[:]}.Apply(x)
}
