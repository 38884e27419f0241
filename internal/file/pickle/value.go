// Package pickle reads the Python pickles that PyTorch writes, without running
// anything in them.
//
// A decoded value is one of nil, bool, int64, float64, string, []byte, [*List],
// [*Dict], [*Tensor], [*Storage] and [*Object].
package pickle

import "github.com/pkg/errors"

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
// perhaps calling it. Its parts may lead back to it.
type Object struct {
	Class   string // such as "torch.nn.modules.linear.Linear"
	Args    []any  // of the call
	State   any    // usually a dict of its attributes
	Items   []any  // if it is a kind of list
	Entries Dict   // if it is a kind of dict
}

// StoragesIn returns the storages that went into the making of the values.
func StoragesIn(values ...any) (found []*Storage) {
	seen := map[any]bool{}
	for todo := [][]any{values}; len(todo) > 0; todo = todo[1:] {
		// Objects can share their arguments, so it is the groups that are seen once.
		group := todo[0]
		if len(group) == 0 || seen[&group[0]] {
			continue
		}
		seen[&group[0]] = true
		for _, v := range group {
			switch v := v.(type) {
			case *Storage:
				found = append(found, v)
			case *Tensor:
				found = append(found, v.Storage)
			case *List:
				todo = append(todo, v.Items)
			case *Dict:
				todo = append(todo, v.Keys, v.Values)
			case *Object:
				if !seen[v] {
					seen[v] = true
					todo = append(todo, v.Args, []any{v.State}, v.Items, v.Entries.Keys, v.Entries.Values)
				}
			}
		}
	}
	return found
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
