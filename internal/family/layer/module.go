package layer

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Module is a place in a network, as PyTorch names it, and the weights below that place.
type Module struct {
	*Graph
	weights *checkpoint.Weights
	path    string // empty, or ending in a dot
}

// Root returns the module that has all of some weights.
func (g *Graph) Root(weights *checkpoint.Weights) Module { return Module{Graph: g, weights: weights} }

// At returns a module below this one. The name may have dots.
func (m Module) At(name string) Module {
	m.path += name + "."
	return m
}

// Has reports whether the module has a weight.
func (m Module) Has(name string) bool { return m.weights.Tensors[m.path+name] != nil }

// Without records a mistake if the module has a weight.
func (m Module) Without(name string) {
	if m.Has(name) {
		m.Fail("this head has no use for the weight %q", m.path+name)
	}
}

// Weight returns one of the module's weights, which must have that shape, as float32.
func (m Module) Weight(name string, shape ...int) Value {
	return m.parameter(name, m.load(m.path+name, m.weights.Tensors[m.path+name], shape...))
}

// parameter records the value of one of the module's weights, and returns it.
func (m Module) parameter(name string, x Value) Value {
	m.Parameters[m.path+name] = x.Value
	return x
}

// Layers yields so many modules that are numbered from 0. It stops at a mistake, so a config cannot make it run for long.
func (m Module) Layers(count int) iter.Seq2[int, Module] {
	m.stacks = append(m.stacks, m)
	return func(yield func(int, Module) bool) {
		for i := 0; i < count && m.Err() == nil && yield(i, m.At(strconv.Itoa(i))); i++ {
		}
	}
}

// load leaves a weight in the dtype of its file. The compiler sees through the conversion, and packs what is stored.
func (g *Graph) load(name string, w *checkpoint.Weight, shape ...int) Value {
	if w == nil {
		return g.Weight(name, shape...) // It records that the weight is missing.
	}
	x, loaded := g.values[w]
	if !loaded {
		stored := g.Adopt(g.Stored(name, w))
		x = stored
		if slices.Contains([]tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float64}, w.DType) {
			x = g.AtLoad(name, func() Value { return stored.To(tensor.Float32) })
		}
		g.values[w] = x
	}
	return x.Shaped(shape...)
}

var (
	// parameter matches the name of what training changes. Older files also have buffers, such as positions and masks.
	parameter = regexp.MustCompile(`\.(weight|bias)$`)
	gpt2Mask  = regexp.MustCompile(`\.attn\.bias$`)
)

// IsParameter reports whether a weight's name is that of something that training changes.
func IsParameter(name string) bool { return parameter.MatchString(name) && !gpt2Mask.MatchString(name) }

// checkNoneLeftOver finds the parameters among numbered layers that no layer has read. The graph would be only a part of the model.
func (g *Graph) checkNoneLeftOver() {
	for _, stack := range g.stacks {
		for _, name := range slices.Sorted(maps.Keys(stack.weights.Tensors)) {
			if !g.hasRead(stack.weights.Tensors[name]) && strings.HasPrefix(name, stack.path) && IsParameter(name) {
				g.Fail("the config has no use for the weight %q; it gives too few layers, or is another model's", name)
				return
			}
		}
	}
}

func (g *Graph) hasRead(w *checkpoint.Weight) bool {
	_, read := g.values[w]
	return read || g.Encoder != nil && g.Encoder.hasRead(w)
}
