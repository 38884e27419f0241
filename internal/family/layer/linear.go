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
func (l Linear) Apply(m Module, x Value) Value { return l.bind(m, Width(x)).Apply(x) }

// bind reads the weights, for a layer that is applied more than once.
func (l Linear) bind(m Module, inputs int) build.Linear {
	var weight Value
	if l.Transposed {
		stored := m.transposedMatrix(inputs, l.Outputs)
		weight = m.AtLoad(stored.Name, func() Value { return stored.Transpose(0, 1) })
	} else {
		weight = m.matrix(l.Outputs, inputs)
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
	return build.Linear{Weight: weight, Bias: bias}
}

// Embedding is torch.nn.Embedding.
type Embedding struct{ Rows, Width int }

// Apply gives the row of each id.
func (e Embedding) Apply(m Module, ids Value) Value {
	if ids.Value == m.Texts.IDs.Value {
		m.Vocabulary = e.Rows
	}
	return build.Embedding{Weight: e.Whole(m)}.Apply(ids)
}

// Whole returns all the rows.
func (e Embedding) Whole(m Module) Value { return m.transposedMatrix(e.Rows, e.Width) }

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

// TokenConv is torch.nn.Conv1d along each text, with zeros beyond its ends. It has an odd number of taps.
type TokenConv struct{ Taps int }

// Apply keeps the shape of x.
func (c TokenConv) Apply(m Module, x Value) Value {
	weight := m.matrix(Width(x), Width(x), c.Taps)
	if c.Taps%2 == 0 {
		m.Fail("a convolution of %d taps has no middle", c.Taps)
	}
	if m.Err() != nil {
		return x
	}
	taps := make([]Value, c.Taps)
	for i := range taps {
		taps[i] = m.Texts.Neighbours(x, i-c.Taps/2)
	}
	byTaps := m.AtLoad(weight.Name, func() Value { return weight.Transpose(1, 2).Flatten(1).Contiguous() })
	return build.Linear{Weight: byTaps, Bias: m.bias(Width(x), true)}.Apply(taps[0].Cat(1, taps[1:]...))
}
