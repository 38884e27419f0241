package layer

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
)

func (m Module) update() *checkpoint.Update {
	return m.weights.Updates[strings.TrimSuffix(m.path, ".")]
}

// matrix returns the module's weight, which has the outputs first, with its LoRA merged in.
func (m Module) matrix(shape ...int) Value {
	return m.parameter("weight", m.merged(m.Weight("weight", shape...), shape))
}

// transposedMatrix is matrix for a weight that has the outputs last.
func (m Module) transposedMatrix(inputs, outputs int) Value {
	weight := m.Weight("weight", inputs, outputs)
	if m.update() == nil {
		return weight
	}
	turned := m.AtLoad(weight.Name, func() Value { return weight.Transpose(0, 1) })
	merged := m.merged(turned, []int{outputs, inputs})
	return m.parameter("weight", m.AtLoad(weight.Name, func() Value { return merged.Transpose(0, 1).Contiguous() }))
}

func (m Module) merged(weight Value, shape []int) Value {
	u := m.update()
	if u == nil || m.Err() != nil {
		return weight
	}
	part := func(w *checkpoint.Weight) Value { return m.load(w.Name, w, w.Shape...) }
	down, up := part(u.Down), part(u.Up)
	var magnitude Value
	if u.Magnitude != nil {
		magnitude = part(u.Magnitude)
	}
	sizes := make([]build.Size, len(shape))
	for i, size := range shape {
		sizes[i] = size
	}
	return m.AtLoad(weight.Name, func() Value {
		sum := weight.Flatten(1).AddProduct(up.Flatten(1), down.Flatten(1), u.Scale)
		if u.Magnitude != nil {
			sum = sum.Mul(magnitude.Reshape(shape[0], 1).Div(sum.Norms()))
		}
		return sum.Reshape(sizes...)
	})
}

// bias returns the module's bias, if it is to have one, with that of its LoRA.
func (m Module) bias(size int, biased bool) (bias Value) {
	if biased {
		bias = m.Weight("bias", size)
	}
	u := m.update()
	if u == nil || u.Bias == nil {
		return bias
	}
	more := m.load(u.Bias.Name, u.Bias, size)
	return m.parameter("bias", m.AtLoad(m.path+"bias", func() Value {
		if !biased {
			return more.Scale(u.Scale)
		}
		return bias.Add(more.Scale(u.Scale))
	}))
}
