package signature

import (
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/native"
)

// TreeKind says what a Tree is.
type TreeKind uint8

// The kinds of tree. Dataclasses and named tuples are Dicts of their fields.
const (
	Leaf TreeKind = iota
	List
	Dict
)

// Tree is the structure of a Python value whose leaves are a graph's inputs or outputs.
type Tree struct {
	Kind     TreeKind
	Index    int      // of a Leaf, among all the leaves
	Keys     []string // of a Dict
	Children []*Tree
}

// Leaves calls visit with each leaf's index and name. The names start with name, the tree's own.
func (t *Tree) Leaves(name string, visit func(index int, name string)) {
	if t.Kind == Leaf {
		visit(t.Index, name)
	}
	for i, child := range t.Children {
		child.Leaves(t.childName(name, i), visit)
	}
}

// Len returns the number of leaves.
func (t *Tree) Len() (n int) {
	t.Leaves("", func(int, string) { n++ })
	return n
}

func (t *Tree) childName(name string, i int) string {
	if t.Kind == Dict {
		return strings.TrimPrefix(name+"."+t.Keys[i], ".")
	}
	return name + "[" + strconv.Itoa(i) + "]"
}

// Arrange puts the leaves of a result into this structure.
func (t *Tree) Arrange(leaves []any) any {
	if t.Kind == Leaf {
		return leaves[t.Index]
	}
	items := make([]any, len(t.Children))
	for i, child := range t.Children {
		items[i] = child.Arrange(leaves)
	}
	if t.Kind == List {
		return items
	}
	keys := make([]any, len(t.Keys))
	for i, key := range t.Keys {
		keys[i] = key
	}
	return native.Dict{Keys: keys, Values: items}
}
