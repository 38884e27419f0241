package layer_test

import (
	"bytes"
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// The families' tests hold these layers to transformers. Here are the settings that no family has yet, against arithmetic.

func TestMain(m *testing.M) { testenv.Main(m) }

const width = 4

// plain has one head, and projections that change nothing.
var plain = layer.Attention{Names: layer.Projections{Query: "same", Key: "same", Value: "same", Out: "same"}, Heads: 1}

var rows = [][width]float64{{1, 0, 2, -1}, {0.5, 1, -1, 0}, {-2, 1, 0, 1}, {0, -1, 1, 2}}

// root returns a module with those projections, and the rows as a table.
func root(t *testing.T, form layer.Form) layer.Module {
	m := ndtest.NewManager(t)
	var table []float64
	for _, row := range rows {
		table = append(table, row[:]...)
	}
	var file bytes.Buffer
	require.NoError(t, arrayio.Write(&file, arrayio.Safetensors, map[string]*ndarray.NDArray{
		"same.weight":  ndarray.FromSlice(m, []float32{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}, width, width),
		"table.weight": ndarray.FromSlice(m, table, len(rows), width),
	}))
	folder, err := checkpoint.Open(fstest.MapFS{"model.safetensors": {Data: file.Bytes()}}, ".")
	require.NoError(t, err)
	weights, err := folder.Weights(func(name string) string { return name })
	require.NoError(t, err)
	return layer.New(form).Root(weights)
}

func embed(m layer.Module, ids layer.Value) layer.Value {
	return layer.Embedding{Rows: len(rows), Width: width}.Apply(m.At("table"), ids)
}

// run gives a graph all the rows in order, as one text.
func run(t *testing.T, g *layer.Graph, out layer.Value) []float32 {
	g.Output("out", out)
	whole, signature, err := g.Finish()
	require.NoError(t, err)
	e, err := engine.Get()
	require.NoError(t, err)
	net, err := network.Load(gate.Of(e), "", func() (*loader.Model, error) {
		return &loader.Model{Contents: format.Contents{Graph: whole, Signature: signature}}, nil
	}, network.Options{})
	require.NoError(t, err)
	defer net.Close()
	m := ndtest.NewManager(t)
	ids := ndarray.FromSlice(m, []int{0, 1, 2, 3})
	result, err := (*model.Model)(net).Predict(t.Context(), m, ids, ids, ndarray.FromSlice(m, []int{len(rows)}))
	require.NoError(t, err)
	values, err := ndarray.ToSlice[float32](result.Index(0).Array())
	require.NoError(t, err)
	return values
}

// mixed returns each query's mean of the first rows, weighed by the softmax of their scores.
func mixed(keys int, score func(query, key int) float64) (out []float64) {
	for query := range rows {
		var sum [width]float64
		total := 0.0
		for key := range keys {
			weight := math.Exp(score(query, key))
			total += weight
			for i, x := range rows[key] {
				sum[i] += weight * x
			}
		}
		for _, x := range sum {
			out = append(out, x/total)
		}
	}
	return out
}

func dot(a, b [width]float64) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3] }

func TestASoftCapBoundsTheScaledScores(t *testing.T) {
	m, a := root(t, layer.Packed), plain
	a.Scale, a.SoftCap = 2, 1.5
	want := mixed(len(rows), func(q, k int) float64 { return 1.5 * math.Tanh(2*dot(rows[q], rows[k])/1.5) })
	assert.InDeltaSlice(t, want, run(t, m.Graph, a.Apply(m, embed(m, m.Tokens()))), 1e-5)
}

func TestARopeMayTurnOnlyTheFirstFeatures(t *testing.T) {
	m, a := root(t, layer.Packed), plain
	a.Rope = layer.Rope{Share: 0.5}.Filled(10, 100)
	turned := func(place int) [width]float64 { // The one pair turns by a radian at each place.
		x := rows[place]
		sin, cos := math.Sincos(float64(place))
		return [width]float64{x[0]*cos - x[1]*sin, x[1]*cos + x[0]*sin, x[2], x[3]}
	}
	want := mixed(len(rows), func(q, k int) float64 { return dot(turned(q), turned(k)) / 2 })
	assert.InDeltaSlice(t, want, run(t, m.Graph, a.Apply(m, embed(m, m.Tokens()))), 1e-5)
}

func TestKeysMayComeFromAnotherInput(t *testing.T) {
	m := root(t, layer.Packed)
	source := m.Encode(func(m layer.Module) layer.Value {
		m.Texts = build.Texts{IDs: m.Constant("ids", []float32{0, 1}, 2).To(tensor.Int64), Lengths: m.Constant("lengths", []float32{2}, 1).To(tensor.Int64)}
		return embed(m, m.Texts.IDs)
	})
	x := embed(m, m.Tokens())
	want := mixed(2, func(q, k int) float64 { return dot(rows[q], rows[k]) / 2 })
	assert.InDeltaSlice(t, want, run(t, m.Graph, plain.Across(m, x, source)), 1e-5)
}

func TestLayersWithOneWindowShareTheirPages(t *testing.T) {
	m, a := root(t, layer.Step), plain
	m.MaxTokens, a.Causal = 100, true
	x := embed(m, m.Tokens())
	for _, a.Window = range []int{8, 0, 8, 100, 8} {
		x = a.Apply(m, x)
	}
	require.NoError(t, m.Err())
	assert.Equal(t, []layer.State{{Layers: 3, KeyHeads: 1, Features: width, Window: 8}, {Layers: 2, KeyHeads: 1, Features: width}}, m.States)
}
