package signature

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// absent stands for a leaf that the call has not given.
type absent struct{}

// flatten returns a new slice with one leaf for each of Inputs. A keyword names a parameter, or one
// leaf of it, such as "batch.mask". A leaf that export fixed may be left out.
func (s *Signature) flatten(args ops.Arguments) ([]any, error) {
	if len(args.Positional) > len(s.Params) {
		return nil, errors.Errorf("expected %d inputs %s, got %d", len(s.Params), s.paramNames(), len(args.Positional))
	}
	leaves := slices.Repeat([]any{absent{}}, s.leafCount)
	for i, value := range args.Positional {
		if err := s.spread(leaves, s.Params[i].Tree, s.Params[i].Name, value); err != nil {
			return nil, err
		}
	}
	for _, keyword := range args.Keywords {
		var err error
		name := keyword.Name()
		leaf, isLeaf := s.byLeafName[name]
		switch i := s.param(name); {
		case i >= len(args.Positional):
			err = s.spread(leaves, s.Params[i].Tree, name, keyword.Value())
		case i >= 0:
			err = errors.Errorf("input %q is given both by position and by name", name)
		case isLeaf:
			err = s.spread(leaves, &Tree{Index: leaf}, name, keyword.Value())
		default:
			err = errors.Errorf("unknown input %q; the program was exported with %s", name, s.paramNames())
		}
		if err != nil {
			return nil, err
		}
	}
	if s.tensorsOnly {
		leaves = slices.DeleteFunc(leaves, func(leaf any) bool { _, ok := leaf.(*core.Array); return !ok })
		if len(leaves) != len(s.Inputs) {
			return nil, errors.Errorf("expected %d arrays among the inputs %s, got %d", len(s.Inputs), s.paramNames(), len(leaves))
		}
	}
	for i, leaf := range leaves {
		if _, missing := leaf.(absent); missing && s.Inputs[i].Optional {
			leaves[i] = nil
		} else if missing && s.Inputs[i].Value != nil {
			return nil, errors.Errorf("input %q is missing; expected %d inputs %s, got %d", s.Inputs[i].Name, len(s.Params), s.paramNames(), len(args.Positional)+len(args.Keywords))
		}
	}
	return leaves, nil
}

// spread puts the leaves of a value of t's structure in their places.
func (s *Signature) spread(leaves []any, t *Tree, name string, value any) error {
	if t.Kind == Leaf {
		if _, free := leaves[t.Index].(absent); !free {
			return errors.Errorf("input %q is given twice", name)
		}
		leaves[t.Index] = value
		return nil
	}
	items, children, err := s.match(t, value)
	if err != nil {
		return errors.WithMessagef(err, "input %q", name)
	}
	for i, child := range children {
		if err := s.spread(leaves, t.Children[child], t.childName(name, child), items[i]); err != nil {
			return err
		}
	}
	return nil
}

// match returns a container's items, and which of t's children each is. A list may stand for a
// dict's values in order. It has every child, or just those that export did not fix.
func (s *Signature) match(t *Tree, value any) (items []any, children []int, _ error) {
	if dict, isDict := value.(native.Dict); isDict && t.Kind == Dict {
		for _, key := range dict.Keys {
			child := slices.Index(t.Keys, fmt.Sprint(key))
			if child < 0 {
				return nil, nil, errors.Errorf("expected the keys %v, got %v", t.Keys, dict.Keys)
			}
			children = append(children, child)
		}
		return dict.Values, children, nil
	}
	items, isList := value.([]any)
	if tuple, isTuple := value.(native.Tuple); isTuple {
		items, isList = tuple.Items, true
	}
	for i, child := range t.Children {
		if len(items) == len(t.Children) || !s.fixed(child) {
			children = append(children, i)
		}
	}
	switch {
	case isList && len(items) == len(children):
		return items, children, nil
	case t.Kind == Dict:
		return nil, nil, errors.Errorf("expected a map with the keys %v, got %s", t.Keys, ops.Describe(value))
	}
	return nil, nil, errors.Errorf("expected a slice of %d, got %s", len(t.Children), ops.Describe(value))
}

// fixed reports whether export fixed every leaf of t.
func (s *Signature) fixed(t *Tree) bool {
	fixed := !s.tensorsOnly
	t.Leaves("", func(index int, _ string) { fixed = fixed && s.Inputs[index].Value == nil })
	return fixed
}

func (s *Signature) paramNames() string {
	names := make([]string, len(s.Params))
	for i, param := range s.Params {
		names[i] = param.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}
