package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The tests of package passes hold the inferred types to what libtorch returns.

var batch, length = sym.Symbol("batch"), sym.Symbol("length")

type fixture struct {
	*Builder
	x, ids, image Value
}

func newFixture() fixture {
	weights := map[string]*graph.Value{}
	for name, shape := range map[string][]int{"up.weight": {6, 4}, "up.bias": {6}, "kernel": {6, 3, 3, 3}} {
		weights[name] = graph.NewWeight(name, tensor.View{Type: tensor.Type{DType: tensor.Float32, Shape: shape}}, &graph.Storage{})
	}
	b := New(weights)
	return fixture{b, b.Input("x", tensor.Float32, batch, length, 4), b.Input("ids", tensor.Int64, batch, length), b.Input("image", tensor.Float32, batch, 3, length, 8)}
}

func (f fixture) up() Linear    { return f.Linear("up", 4, 6) }
func (f fixture) kernel() Value { return f.Weight("kernel", 6, 3, 3, 3) }

func TestSymbolicSizes(t *testing.T) {
	f := newFixture()
	x := f.x
	for want, v := range map[string]Value{
		"[batch, length, 6]":                f.up().Apply(x),
		"[batch, length, 4]":                Embedding{f.up().Weight}.Apply(f.ids).Add(x),
		"[batch * length, 4]":               x.Reshape(-1, 4),
		"[length, batch, 2, 2]":             x.Flatten(0).View(length, -1, 2, 2),
		"[batch, 4 * length]":               x.Flatten(1),
		"[batch, 2 * length, 4]":            x.Cat(1, x),
		"[batch, length + 4, 4]":            x.Cat(-2, Attention{}.Apply(f.Input("q", tensor.Float32, batch, 4, 4), x, x)),
		"[4, batch]":                        x.Permute(2, 0, 1).Select(-1, 0),
		"[batch, 6, length, 8]":             Conv{Weight: f.kernel(), Padding: []int{1}}.Apply(f.image),
		"[batch, 6, (length + -1) // 2, 3]": Conv{Weight: f.kernel(), Stride: []int{2}}.Apply(f.image),
		"[batch, 3, length // 2, 4]":        MaxPool{Size: []int{2}}.Apply(f.image),
	} {
		assert.Equal(t, want, describe(v.Shape))
	}
	assert.Equal(t, "[6 * length, 6, 1]", describe(f.up().Apply(x).GELU().Strides))
	assert.Nil(t, x.Transpose(0, 1).GELU().Strides)
	_, err := f.Finish()
	assert.NoError(t, err)
}

func TestSizeThatVariesIsReadFromAnInput(t *testing.T) {
	f := newFixture()
	g, err := f.Finish(f.up().Apply(f.x).Reshape(length, -1).InPlace().Scale(2))
	require.NoError(t, err)
	assert.Equal(t, `block [%x %ids %image]
  [%up] = aten::linear(%x, %up.weight, %up.bias)
  [%length] = aten::sym_size.int(%x, 1)
  [%reshape_1] = aten::reshape(%up, [%length -1])
  [%mul__3] = aten::mul_.Tensor(%reshape_1, 2)
  return [%mul__3]
`, g.String())
}

func TestFirstMistakeNamesTheValue(t *testing.T) {
	const x = `"x" (float32[batch, length, 4])`
	for want, write := range map[string]func(f fixture) Value{
		`the weight "down.weight" is missing`:                                                         func(f fixture) Value { return f.Linear("down", 4, 6).Apply(f.x) },
		`the weight "up.weight" has the shape [6, 4], but the model needs [4, 6]`:                     func(f fixture) Value { return f.Linear("up", 6, 4).Apply(f.x) },
		`"up" (float32[batch, length, 6]) needs "up.weight" (float32[6, 4]) to have the shape [6, 6]`: func(f fixture) Value { return f.up().Apply(f.up().Apply(f.x)) },
		x + ` needs "up.bias" (float32[6]) to have the shape [4]`:                                     func(f fixture) Value { return LayerNorm{Weight: f.up().Bias}.Apply(f.x) },
		`"up.bias" (float32[6]) to have the shape [length]`:                                           func(f fixture) Value { return BatchNorm{Mean: f.up().Bias}.Apply(f.x) },
		`and "up.weight" (float32[6, 4]) differ in dtype`:                                             func(f fixture) Value { return f.up().Apply(f.x.To(tensor.Float64)) },
		`"ids" (int64[batch, length]) is not floating-point`:                                          func(f fixture) Value { return f.ids.GELU() },
		`the ids ` + x + ` are not int64`:                                                             func(f fixture) Value { return Embedding{f.up().Weight}.Apply(f.x) },
		`(float32[length, batch, 4]) do not broadcast`:                                                func(f fixture) Value { return f.x.Add(f.x.Transpose(0, 1)) },
		`cannot hold its result with ` + x:                                                            func(f fixture) Value { return f.x.Select(0, 0).InPlace().Add(f.x) },
		x + ` has no dimension 3`:                                                                     func(f fixture) Value { return f.x.Transpose(0, 3) },
		x + ` has no index 4`:                                                                         func(f fixture) Value { return f.x.Select(2, 4) },
		x + ` cannot take the shape [-1, 8]`:                                                          func(f fixture) Value { return f.x.Reshape(-1, 8) },
		x + ` cannot take the shape [batch, 4]`:                                                       func(f fixture) Value { return f.x.View(batch, 4) },
		x + ` cannot take the shape [-1, -1]`:                                                         func(f fixture) Value { return f.x.View(-1, -1) },
		x + ` cannot take the shape [0, -1]`:                                                          func(f fixture) Value { return f.x.View(0, -1) },
		`a size of "x" is a string`:                                                                   func(f fixture) Value { return f.x.View("batch") },
		`the size 2 * batch is not known at run time`:                                                 func(f fixture) Value { return f.x.View(sym.Sum(batch, batch), -1) },
		`[0 1 -2] is not an order of the dimensions of ` + x:                                          func(f fixture) Value { return f.x.Permute(0, 1, -2) },
		`differ outside dimension 0`:                                                                  func(f fixture) Value { return f.x.Cat(0, f.up().Apply(f.x)) },
		`the queries ` + x + ` do not fit the keys "up"`:                                              func(f fixture) Value { return Attention{}.Apply(f.x, f.up().Apply(f.x), f.x) },
		`the keys ` + x + ` do not fit the values`:                                                    func(f fixture) Value { return Attention{}.Apply(f.x, f.x, f.x.Cat(1, f.x)) },
		`the mask ` + x + ` cannot serve`:                                                             func(f fixture) Value { return Attention{Mask: f.x}.Apply(f.x, f.x, f.x) },
		`is neither bool nor float32`:                                                                 func(f fixture) Value { return Attention{Mask: f.ids}.Apply(f.x, f.x, f.x) },
		`cannot also have the mask`:                                                                   func(f fixture) Value { return Attention{Mask: f.x, Causal: true}.Apply(f.x, f.x, f.x) },
		`do not fit "kernel" (float32[6, 3, 3, 3]) with Groups = 3`:                                   func(f fixture) Value { return Conv{Weight: f.kernel(), Groups: 3}.Apply(f.image) },
		`"up.bias" (float32[6]) needs 3 or 4 fixed sizes`:                                             func(f fixture) Value { return Conv{Weight: f.up().Bias}.Apply(f.image) },
		`stride [0]`:                     func(f fixture) Value { return Conv{Weight: f.kernel(), Stride: []int{0}}.Apply(f.image) },
		`is smaller than the window [9]`: func(f fixture) Value { return MaxPool{Size: []int{9}}.Apply(f.image) },
		`"ids" (int64[batch, length]) needs 3 or 4 dimensions`: func(f fixture) Value { return MaxPool{Size: []int{2}}.Apply(f.ids) },
		`the input "y" (float32[-1]) has a negative size`:      func(f fixture) Value { return f.Input("y", tensor.Float32, -1) },
		x + ` belongs to another graph`:                        func(f fixture) Value { return f.x.Add(newFixture().x) },
	} {
		f := newFixture()
		// What follows a mistake neither panics nor hides it.
		v := write(f)
		v = Conv{Weight: v}.Apply(MaxPool{}.Apply(Attention{Mask: v}.Apply(v, v, v)))
		v = Linear{v, v}.Apply(v.Flatten(7).Transpose(7, 8).Permute(9).Select(7, 0).Cat(7, v).Reshape(-1, 0).Add(v))
		g, err := f.Finish(v)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, g)
	}
}
