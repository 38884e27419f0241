package arrayfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

// maxWalkDepth is how far a checkpoint's containers are followed. A tensor that lies deeper has no name.
const maxWalkDepth = 256

// checkpoint gathers the arrays in a pickle. The Data of its storages is yet to be located.
type checkpoint struct {
	file     *File
	storages map[string]*Data

	named   map[string]any // the value that each name was given to
	special []any          // what was left out
	found   int            // how often the walk met an array
	steps   int
	numpy   *pickledNumPy // nil to pass over NumPy's arrays

	open       []any       // containers that the walk is inside, or that lead back to one of those
	containers map[any]int // the index in open, or barren
	earliest   int         // the lowest index in open that the current container leads to
}

// barren marks a list, dict or object that has no arrays.
const barren = -1

// flatten names each array by its path through dicts, lists and objects, joined with dots.
func flatten(p pickle.Pickle) (*checkpoint, error) {
	c, err := walk(p, &pickledNumPy{arrays: map[*pickle.Object]Array{}})
	if err != nil {
		// A log of many small NumPy arrays can pass a limit, and must not cost the tensors.
		why := lacking{err}
		if c, err = walk(p, nil); err != nil {
			return nil, err
		}
		c.file.LeftOut = append(c.file.LeftOut, LeftOut{"(NumPy arrays)", why})
	}
	if o, ok := p.Value.(*pickle.Object); ok && c.found == 0 {
		return nil, errors.Errorf("this is a pickled Python object (%.100q) that holds no tensor", o.Class)
	}
	c.noteUnnamed(p.Storages)
	return c, nil
}

func walk(p pickle.Pickle, numpy *pickledNumPy) (*checkpoint, error) {
	c := &checkpoint{
		file: &File{Kind: Checkpoint}, storages: map[string]*Data{},
		named: map[string]any{}, containers: map[any]int{}, numpy: numpy,
	}
	if err := c.visit(p.Value, nil, 0); err != nil {
		return nil, err
	}
	return c, c.file.checkNames()
}

// noteUnnamed reports the storages that the walk did not come to.
func (c *checkpoint) noteUnnamed(all map[string]*pickle.Storage) {
	unnamed := maps.Clone(all)
	maps.DeleteFunc(unnamed, func(key string, _ *pickle.Storage) bool { return c.storages[key] != nil })
	for _, s := range pickle.StoragesIn(c.special...) {
		delete(unnamed, s.Key)
	}
	why := lack("it is a tensor with no path to name it by, such as a dict's key or another tensor's attribute; save it under a key of its own")
	for _, key := range slices.Sorted(maps.Keys(unnamed)) {
		c.file.LeftOut = append(c.file.LeftOut, LeftOut{"(storage " + key + ")", why})
	}
}

func (c *checkpoint) visit(v any, path []byte, depth int) error {
	switch v := v.(type) {
	case *pickle.Storage:
		return c.add(v, path, func() (*Array, error) { return c.tensor(v.Tensor()) })
	case *pickle.Tensor:
		return c.add(v, path, func() (*Array, error) { return c.tensor(v) })
	case *pickle.List:
		return c.enter(v, depth, func() error { return c.visitAll(nil, v.Items, path, depth) })
	case *pickle.Dict:
		return c.enter(v, depth, func() error { return c.visitAll(v.Keys, v.Values, path, depth) })
	case *pickle.Object:
		if why := specialTensor(v.Class); why != nil {
			return c.add(v, path, func() (*Array, error) { return nil, why })
		}
		if !isNumPyArray(v) {
			return c.enter(v, depth, func() error { return c.visitObject(v, path, depth) })
		}
		if c.numpy != nil {
			return c.add(v, path, func() (*Array, error) { return c.numpy.array(v) })
		}
	}
	return nil
}

// enter visits a container's contents. One that is held in two places gives its arrays under both
// names. Containers that lead to each other have endless names, so each is visited once for each
// way into their group. The groups are found as in Tarjan's algorithm.
func (c *checkpoint) enter(container any, depth int, contents func() error) error {
	at, seen := c.containers[container]
	if seen && at != barren {
		c.earliest = min(c.earliest, at)
	}
	if seen || depth > maxWalkDepth {
		return nil
	}
	at, found, outer := len(c.open), c.found, c.earliest
	c.open, c.containers[container], c.earliest = append(c.open, container), at, at
	err := contents()
	if c.earliest == at {
		for _, member := range c.open[at:] {
			if c.containers[member] = barren; c.found > found {
				delete(c.containers, member)
			}
		}
		c.open = c.open[:at]
	}
	c.earliest = min(c.earliest, outer)
	return err
}

// moduleMembers are the attributes in which an nn.Module keeps its own.
var moduleMembers = []any{"_parameters", "_buffers", "_modules"}

// visitAll visits the values of a dict, or with nil keys those of a list.
func (c *checkpoint) visitAll(keys, values []any, path []byte, depth int) error {
	if c.steps += len(values); c.steps > 2*pickle.MaxValues {
		return errors.Errorf("the checkpoint holds more than %d values", pickle.MaxValues)
	}
	isModule := slices.Contains(keys, any("_forward_hooks"))
	for i, v := range values {
		switch v.(type) {
		case nil, bool, int64, float64, string, []byte:
			continue
		}
		var key any = int64(i)
		if keys != nil {
			key = keys[i]
		}
		name := path // a module's members are named as in its state_dict
		if !isModule || !slices.Contains(moduleMembers, key) {
			name = extend(path, key, i)
		}
		if err := c.visit(v, name, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// visitObject names an object's attributes as a dict's keys, and what it was made from by
// position. That is all a named tuple has: the names of its fields are not in the file.
func (c *checkpoint) visitObject(o *pickle.Object, path []byte, depth int) error {
	states := []any{o.State}
	if slots, ok := attributesAndSlots(o.State); ok {
		states = slots
	}
	for _, state := range states {
		if err := c.visit(state, path, depth+1); err != nil {
			return err
		}
	}
	for _, part := range []pickle.Dict{o.Entries, {Values: o.Items}, {Values: o.Args}} {
		if err := c.visitAll(part.Keys, part.Values, path, depth); err != nil {
			return err
		}
	}
	return nil
}

// attributesAndSlots recognises the state of an object that has __slots__.
func attributesAndSlots(state any) ([]any, bool) {
	pair, ok := state.(*pickle.List)
	if !ok || !pair.Tuple || len(pair.Items) != 2 {
		return nil, false
	}
	_, hasAttributes := pair.Items[0].(*pickle.Dict)
	_, hasSlots := pair.Items[1].(*pickle.Dict)
	return pair.Items, hasSlots && (hasAttributes || pair.Items[0] == nil)
}

// add records the array that describe makes of v.
func (c *checkpoint) add(v any, path []byte, describe func() (*Array, error)) error {
	c.found++
	name := string(path)
	if c.named[name] == v { // some classes keep each value both as an attribute and under a key
		return nil
	}
	c.named[name] = v
	a, err := describe()
	if err != nil {
		c.special = append(c.special, v)
	}
	return c.file.add(name, a, err)
}

// specialTensor returns why we cannot read what the named function rebuilds, or nil if that is no array.
func specialTensor(function string) error {
	kind, ok := strings.CutPrefix(function, "torch._utils._rebuild_")
	switch {
	case function == "numpy.ma.core._mareconstruct":
		return lack("it is a masked NumPy array; save array.filled() instead")
	case !ok:
		return nil
	case strings.HasPrefix(kind, "sparse"):
		return lack("it is a sparse tensor; save tensor.to_dense() instead")
	case strings.HasPrefix(kind, "qtensor"):
		return lack("it is a quantized tensor; save tensor.dequantize() instead")
	case strings.HasPrefix(kind, "meta"):
		return lack("it was saved from the meta device, so it has no values")
	}
	return lack("it is a special kind of tensor (%.100q); save a plain CPU tensor instead", function)
}

func (c *checkpoint) tensor(t *pickle.Tensor) (*Array, error) {
	if t.DType == 0 {
		return nil, lackDType(t.TypeName)
	}
	size, err := byteSize(t.DType, t.Shape)
	if err != nil {
		return nil, err
	}
	if c.storages[t.Storage.Key] == nil {
		c.storages[t.Storage.Key] = &Data{Size: t.Storage.Bytes}
	}
	a := &Array{View: t.View, Data: c.storages[t.Storage.Key]}
	if size == a.Data.Size && rowMajor(t.Shape, t.Strides) {
		a.Strides, a.Offset = nil, 0
	}
	return a, nil
}

func rowMajor(shape, strides []int) bool {
	want := 1
	for i := len(shape) - 1; i >= 0; i-- {
		if shape[i] > 1 && strides[i] != want {
			return false
		}
		want *= shape[i]
	}
	return true
}
