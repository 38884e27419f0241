package source

import (
	"slices"

	"github.com/pkg/errors"
)

// keyed is a row whose values have names: a JSON object, or a row of Parquet.
type keyed struct {
	name        string   // of the file
	holder      string   // for messages, as in "the first row"
	noun        string   // what it calls a name
	all, arrays []string // the names but the id's, and those of them that hold lists
	aside       []string // more names, which are used only if they are asked for
	has         func(name string) bool
}

// binding is the names whose values make up an input.
type binding struct {
	input Input
	keys  []string
}

// bind supplies each input by its name; or else the first, from the only list or from all the numbers.
func (k keyed) bind(inputs []Input, opts Options) (bound []binding, _ error) {
	// In a row of plain numbers, a key such as "x" is a column even if an input has that name.
	columns := len(k.arrays) == 0 && len(k.all) > 1 && len(inputs) == 1 && (inputs[0].Row.Shape == nil || len(inputs[0].Row.Shape) > 0)
	for _, in := range inputs {
		if k.has(in.Name) && opts.Columns == nil && !columns {
			bound = append(bound, binding{in, []string{in.Name}})
		}
	}
	if len(bound) == 0 {
		keys := opts.Columns
		switch {
		case keys != nil:
		case len(k.arrays) == 0 && len(k.all) > 0:
			keys = k.all
		case len(k.arrays) == 1:
			keys = k.arrays
		default:
			return nil, errors.Errorf("none of %s's %ss (%s) is named after an input of the model (%s); choose with --columns", k.holder, k.noun, list(k.all), inputNames(inputs))
		}
		if i := slices.IndexFunc(keys, func(key string) bool { return !k.has(key) }); i >= 0 {
			return nil, errors.Errorf("%s has no %s %q; its %[2]ss are %[4]s", k.holder, k.noun, keys[i], list(slices.Concat(k.all, k.aside)))
		}
		bound = []binding{{inputs[0], keys}}
	}
	used := map[string]bool{}
	for _, b := range bound {
		for _, key := range b.keys {
			used[key] = true
		}
	}
	if unused := slices.DeleteFunc(slices.Concat(k.all, k.aside), func(key string) bool { return used[key] }); len(unused) > 0 && opts.Columns == nil {
		opts.Note("%s: not used: %s", k.name, list(unused))
	}
	return bound, nil
}
