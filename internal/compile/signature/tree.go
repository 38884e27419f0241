package signature

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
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

// flatten appends the leaves of a value of this structure. A list may stand for a dict's values in order.
func (t *Tree) flatten(leaves []any, name string, value any) ([]any, error) {
	if t.Kind == Leaf {
		return append(leaves, value), nil
	}
	items, ok := value.([]any)
	if tuple, isTuple := value.(native.Tuple); isTuple {
		items, ok = tuple.Items, true
	} else if dict, isDict := value.(native.Dict); isDict && t.Kind == Dict {
		items = make([]any, len(t.Keys))
		for i, key := range dict.Keys {
			at := slices.Index(t.Keys, fmt.Sprint(key))
			if at < 0 || len(dict.Keys) != len(t.Keys) {
				return nil, errors.Errorf("input %q: expected the keys %v, got %v", name, t.Keys, dict.Keys)
			}
			items[at] = dict.Values[i]
		}
		ok = len(dict.Keys) == len(t.Keys)
	}
	if !ok || len(items) != len(t.Children) {
		want := fmt.Sprintf("a slice of %d", len(t.Children))
		if t.Kind == Dict {
			want = fmt.Sprintf("a map with the keys %v", t.Keys)
		}
		return nil, errors.Errorf("input %q: expected %s, got %s", name, want, ops.Describe(value))
	}
	for i, child := range t.Children {
		var err error
		if leaves, err = child.flatten(leaves, t.childName(name, i), items[i]); err != nil {
			return nil, err
		}
	}
	return leaves, nil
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
