// Package pickle reads the Python pickles that PyTorch writes, without running
// anything in them.
//
// A decoded value is one of nil, bool, int64, float64, string, []byte, [*List],
// [*Dict], [*Tensor] and [*Object]. Followed through lists and dicts it is a
// finite tree within [MaxDepth] and [MaxValues], so callers may recurse freely.
package pickle

import (
	"slices"

	"github.com/pkg/errors"
)

const (
	// MaxBytes is the longest pickle. Tensor data lies outside it.
	MaxBytes = 64 << 20
	// MaxValues bounds the instructions in a pickle, and the values in it with
	// a shared value counted at each use.
	MaxValues = 4 << 20
	// MaxDepth is the deepest nesting of lists and dicts.
	MaxDepth = 64
)

// List is a Python list, tuple or set.
type List struct {
	Items []any
	Tuple bool
}

// Dict is a Python dict or OrderedDict, in the file's order.
type Dict struct {
	Keys, Values []any
}

// Object stands for whatever Python would have made by importing a name, and
// perhaps calling it.
type Object struct {
	Class string // such as "torch.nn.modules.linear.Linear"
	parts []any  // arguments and state; may be cyclic
}

// FirstWithTensor returns the index of the first object that a tensor went into
// the making of, or -1.
func FirstWithTensor(objects []*Object) int {
	seen := map[any]bool{}
	return slices.IndexFunc(objects, func(o *Object) bool { return holdsTensor(o, seen) })
}

func holdsTensor(o *Object, seen map[any]bool) bool {
	for todo := []any{o}; len(todo) > 0; {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		var parts []any
		switch v := v.(type) {
		case *Tensor, *Storage:
			return true
		case *List:
			parts = v.Items
		case *Dict:
			parts = v.Values
		case *Object:
			parts = v.parts
		}
		if len(parts) > 0 && !seen[v] {
			seen[v] = true
			todo = append(todo, parts...)
		}
	}
	return false
}

// checkTree refuses cycles, and the shared lists by which a few bytes can stand
// for billions of values.
func checkTree(v any, depth int, budget *int) error {
	if *budget--; *budget < 0 {
		return errors.Errorf("it holds more than %d values", MaxValues)
	}
	if depth > MaxDepth {
		return errors.Errorf("it nests more than %d deep, or contains itself", MaxDepth)
	}
	var groups [2][]any
	switch v := v.(type) {
	case *List:
		groups[0] = v.Items
	case *Dict:
		groups = [2][]any{v.Keys, v.Values}
	case *Storage:
		return errors.New("it holds a bare storage; save tensors instead")
	}
	for _, group := range groups {
		for _, item := range group {
			if err := checkTree(item, depth+1, budget); err != nil {
				return err
			}
		}
	}
	return nil
}
