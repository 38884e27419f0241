package graph

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func values(names ...string) []*Value {
	list := make([]*Value, len(names))
	for i, name := range names {
		list[i] = &Value{Name: name}
	}
	return list
}

func TestWritesReachThroughViewsBranchesAndTiedWeights(t *testing.T) {
	v := values("x", "weight", "tied", "view", "fresh", "chosen")
	x, weight, tied, view, fresh, chosen := v[0], v[1], v[2], v[3], v[4], v[5]
	storage := &Storage{}
	weight.Weight, tied.Weight = &Weight{Storage: storage}, &Weight{Storage: storage}
	a := (&Graph{Body: &Block{Inputs: []*Value{x}, Nodes: []*Node{
		{Op: "aten::t", Args: []Arg{{Value: weight, Aliased: true}}, Outputs: []*Value{view}},
		NewNode("aten::mm", []*Value{fresh}, x, tied),
		{Op: OpIf, Args: []Arg{{Value: true}}, Outputs: []*Value{chosen}, Blocks: []*Block{{Outputs: []any{view}}, {Outputs: []any{fresh}}}},
		{Op: "aten::add_", Args: []Arg{{Value: chosen, Written: true}, {Value: x}}},
	}}}).Aliases()
	for _, written := range v[1:] {
		assert.True(t, a.Written(written), written)
	}
	assert.False(t, a.Written(x))
}

func TestReplaceReachesListsBlocksAndOutputs(t *testing.T) {
	v := values("a", "b", "c", "out")
	inner := NewNode("aten::cat", v[3:], []any{v[0], v[1]})
	g := &Graph{Body: &Block{
		Nodes:   []*Node{{Op: OpAutocast, Blocks: []*Block{{Nodes: []*Node{inner}}}}},
		Outputs: []any{v[0]},
	}}
	g.Replace(map[*Value]any{v[0]: v[1], v[1]: v[2]})
	assert.Equal(t, map[*Value][]*Node{v[2]: {inner, inner, nil}}, g.Uses())
	assert.Same(t, inner, g.Producers()[v[3]])
	assert.Contains(t, g.String(), "[%out] = aten::cat([%c %c])")
}
