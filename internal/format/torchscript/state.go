package torchscript

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/native"
)

// This file finds writes to a model's own memory, by following that memory
// forward through the graphs. libtorch's alias analysis is not used because it
// merges all tensors that are ever in a list: it would take a network that
// concatenates a weight, and has an in-place ReLU elsewhere, for stateful.

// reach says how a value is related to the memory that is being followed.
type reach uint8

const (
	apart  reach = iota
	holds        // a new container, with some of that memory inside
	shares       // may be that memory, or a view of it
)

// undeclaredViews may return their argument, or a view of it, though their schemas do not say so.
var undeclaredViews = []string{
	"aten::alpha_dropout", "aten::atleast_1d", "aten::atleast_2d", "aten::atleast_3d", "aten::cartesian_prod",
	"aten::conj_physical", "aten::dropout", "aten::einsum", "aten::feature_alpha_dropout", "aten::feature_dropout",
	"aten::sum_to_size", "aten::to_dense", "aten::type_as", "aten::_unsafe_view", "aten::wait",
}

func holdsMemory(kind native.Kind) bool {
	switch kind {
	case native.BoolKind, native.IntKind, native.FloatKind, native.ComplexKind, native.ScalarKind,
		native.StringKind, native.DeviceKind, native.NoneKind, native.EnumKind, "FunctionType":
		return false
	}
	return true
}

// writesAttributes reports whether a method may write to what it reaches from self.
func (s *survey) writesAttributes() bool {
	f := s.newFlow()
	for _, graph := range s.graphs {
		f.raise(graph.Inputs[0], shares)
	}
	return f.findsWrite()
}

// writtenAttributes returns the paths, such as "encoder.cache", of the tensors and
// containers that a method may write to in place. It reports false if one has no path.
func (s *survey) writtenAttributes() (written []string, ok bool) {
	declared := *s
	if declared.declaredOnly = true; !declared.writesAttributes() {
		return nil, true
	}
	paths := map[int64]string{}
	for _, graph := range s.graphs {
		paths[graph.Inputs[0].ID] = "self"
	}
	for _, node := range s.nodes {
		if node.Attribute == "" {
			continue
		}
		value := node.Outputs[0]
		paths[value.ID] = paths[node.Inputs[0].ID] + "." + node.Attribute
		if value.Kind == "ClassType" {
			continue
		}
		f := declared.newFlow()
		if f.raise(value, shares); f.findsWrite() {
			path, known := strings.CutPrefix(paths[value.ID], "self.")
			if !known {
				return nil, false
			}
			written = append(written, path)
		}
	}
	return written, true
}

// writesConstants reports whether a method may write to a tensor or a container that is part of its code.
func (s *survey) writesConstants() bool {
	f := s.newFlow()
	for _, node := range s.nodes {
		if node.Kind == "prim::Constant" {
			f.raise(node.Outputs[0], shares)
		}
	}
	return f.findsWrite()
}

type flow struct {
	*survey
	reach map[int64]reach
	// stored is set once followed memory is put into an existing container. Since
	// that may have other names, any container is then taken to hold it.
	stored  bool
	changed bool
}

func (s *survey) newFlow() *flow { return &flow{survey: s, reach: map[int64]reach{}} }

func (f *flow) of(v native.ScriptValue) reach {
	if f.stored && v.Kind != native.TensorKind && holdsMemory(v.Kind) {
		return max(f.reach[v.ID], holds)
	}
	return f.reach[v.ID]
}

func (f *flow) raise(v native.ScriptValue, to reach) {
	if to > f.reach[v.ID] && holdsMemory(v.Kind) {
		f.reach[v.ID], f.changed = to, true
	}
}

// pass carries values to those at the same place from the end, which is how a loop's lists line up.
func (f *flow) pass(from, to []native.ScriptValue) {
	for i := 1; i <= min(len(from), len(to)); i++ {
		f.raise(to[len(to)-i], f.of(from[len(from)-i]))
	}
}

// findsWrite repeats until nothing changes, since a loop carries values backwards.
func (f *flow) findsWrite() bool {
	for f.changed {
		f.changed = false
		if slices.ContainsFunc(f.nodes, f.visit) {
			return true
		}
	}
	return false
}

// onlyReads reports whether a node that may return one input surely returns no part of this one.
func (s *survey) onlyReads(node *native.ScriptNode, i int) bool {
	switch input := node.Inputs[i]; node.Kind {
	case "aten::type_as":
		return i > 0
	case "aten::einsum":
		return s.lengths[input.ID] > 1 // A product is new.
	default:
		return len(node.Outputs) == 1 && node.Outputs[0].Written && !input.Aliased
	}
}

// visit carries reach from a node's inputs to its outputs, and reports whether it writes followed memory.
func (f *flow) visit(node *native.ScriptNode) bool {
	for _, block := range node.Blocks {
		f.pass(node.Inputs, block.Inputs)
		f.pass(block.Outputs, node.Outputs)
		if node.Kind == "prim::Loop" {
			f.pass(block.Outputs, block.Inputs)
			f.pass(node.Inputs, node.Outputs)
		}
	}
	if len(node.Blocks) > 0 {
		return false
	}

	anyOutput := !node.Declared || strings.HasPrefix(node.Kind, "prim::") || slices.Contains(undeclaredViews, node.Kind)
	var touched, viewed, fills bool
	for i, input := range node.Inputs {
		r, container := f.of(input), input.Kind != native.TensorKind
		if f.writes(node, i) {
			// These write to what is inside a container, and not only to the container.
			deep := strings.HasPrefix(node.Kind, "aten::_foreach") || !builtIn(node.Kind)
			if r == shares || (r == holds && deep) {
				return true
			}
			fills = fills || container
		}
		touched = touched || r != apart
		viewed = viewed || (r != apart && (anyOutput || input.Aliased || container) && !f.onlyReads(node, i))
	}
	if fills && touched && !f.stored {
		f.stored, f.changed = true, true
	}

	for _, output := range node.Outputs {
		switch {
		case strings.HasSuffix(node.Kind, "Construct"):
			if touched {
				f.raise(output, holds)
			}
		case viewed && (anyOutput || output.Aliased):
			f.raise(output, shares)
		case touched && output.Kind != native.TensorKind:
			f.raise(output, holds)
		}
	}
	return false
}
