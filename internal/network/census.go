package network

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// A census is what every graph of a checkpoint makes of each weight, when the compiler rounds it. A weight is
// stored rounded only if they all agree. Any other is stored as it is, and a load rounds it or not as before.
// So no graph can tell the stored checkpoint from the one that it was made from.
type census struct {
	model     *family.Model
	precision tensor.Precision
	names     map[string]string // of each weight in the file, by its name in the graphs
	uses      map[string][]use  // by the former
}

// A use is one graph's.
type use struct {
	graph   *graph.Graph
	value   *graph.Value
	rounded *graph.Rounded // nil if the graph needs the weight itself
	matrix  checkpoint.Matrix
}

func takeCensus(model *family.Model, precision tensor.Precision) (*census, error) {
	c := &census{model: model, precision: precision, uses: map[string][]use{}, names: storedNames(model)}
	for g := range model.Graphs() {
		whole, _, err := g.Finish()
		if err != nil {
			continue // No loader can have it.
		}
		rounded, err := compile.Round(whole, precision)
		if err != nil {
			return nil, err
		}
		if err := c.add(whole, g.Parameters, rounded); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// storedNames gives each weight the name that it will have in the file. Tied weights have one, unless a LoRA sets them apart.
func storedNames(model *family.Model) map[string]string {
	weights, names := model.Weights(), map[string]string{}
	shared := map[*checkpoint.Weight]string{}
	for _, name := range slices.Sorted(maps.Keys(weights.Tensors)) {
		w := weights.Tensors[name]
		if own := model.StoredName(name); !weights.Changed(name) && (shared[w] == "" || own == w.Name) {
			shared[w] = own
		}
	}
	for name, w := range weights.Tensors {
		names[name] = shared[w]
		if weights.Changed(name) {
			names[name] = model.StoredName(name)
		}
	}
	return names
}

func (c *census) add(g *graph.Graph, parameters map[string]*graph.Value, rounded map[*graph.Value]*graph.Rounded) error {
	balances := map[*graph.Value]string{}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		stored, value := c.names[name], parameters[name]
		if stored == "" {
			return errors.Errorf("the adapter adds %.200q, which the model has no place to store; load the two with a precision instead", name)
		}
		u := use{graph: g, value: value, rounded: rounded[value]}
		if r := u.rounded; r != nil {
			if r.Balance != nil && balances[r.Balance] == "" {
				balances[r.Balance] = stored + checkpoint.BalanceSuffix
			}
			u.matrix = checkpoint.Matrix{Format: r.Format, Shape: value.Type().Shape, Transposed: r.Transposed, Balance: balances[r.Balance]}
		}
		c.uses[stored] = append(c.uses[stored], u)
	}
	return nil
}

// agreed returns the weights that can be stored rounded. Those that share a balance go together, since it is found from them all.
func (c *census) agreed() map[string]checkpoint.Matrix {
	agreed, doubted := map[string]checkpoint.Matrix{}, map[string]bool{}
	for name, uses := range c.uses {
		if !slices.ContainsFunc(uses, func(u use) bool { return u.rounded == nil || !reflect.DeepEqual(u.matrix, uses[0].matrix) }) {
			agreed[name] = uses[0].matrix
			continue
		}
		for _, u := range uses {
			doubted[u.matrix.Balance] = true
		}
	}
	maps.DeleteFunc(agreed, func(_ string, m checkpoint.Matrix) bool { return m.Balance != "" && doubted[m.Balance] })
	return agreed
}

// contents is all that a quantized file will have.
type contents struct {
	checkpoint.Quantization
	kept   map[string]tensor.Type // the tensors that are not rounded
	groups []group
}

func (c *census) contents() *contents {
	weights := c.model.Weights()
	file := &contents{Quantization: checkpoint.Quantization{Precision: c.precision, Rounded: c.agreed()}, kept: map[string]tensor.Type{}}
	merged, seen := &checkpoint.Merged{Task: weights.Task}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.names)) {
		stored, w := c.names[name], weights.Tensors[name]
		// What no graph reads is kept for a later release's heads, unless it is a buffer or would lack its LoRA.
		if seen[stored] || c.uses[stored] == nil && (!layer.IsParameter(name) || weights.Changed(name)) {
			continue
		}
		seen[stored] = true
		if w.Adapted {
			merged.Weights = append(merged.Weights, stored)
		}
		switch _, isRounded := file.Rounded[stored]; {
		case isRounded:
			file.addRounded(stored, c.uses[stored][0])
		case weights.Changed(name):
			file.keep(stored, c.uses[stored][0].graph, c.uses[stored][0].value)
		default:
			file.keep(stored, &graph.Graph{}, layer.New(layer.Packed).Stored(name, w))
		}
	}
	if merged.Task != "" || merged.Weights != nil {
		file.Adapter = merged
	}
	return file
}

func (c *contents) addRounded(name string, u use) {
	tensors := map[string]*graph.Value{name + checkpoint.LevelsSuffix: u.rounded.Levels, name + checkpoint.ScalesSuffix: u.rounded.Scales}
	if strings.TrimSuffix(u.matrix.Balance, checkpoint.BalanceSuffix) == name {
		tensors[u.matrix.Balance] = u.rounded.Balance
	}
	c.groups = append(c.groups, group{u.graph, tensors})
}

func (c *contents) keep(name string, g *graph.Graph, value *graph.Value) {
	c.kept[name] = value.Type()
	c.groups = append(c.groups, group{g, map[string]*graph.Value{name: value}})
}
