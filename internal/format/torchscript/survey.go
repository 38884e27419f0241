package torchscript

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/native"
)

// survey is what a module's graphs say about how it can be run.
type survey struct {
	graphs    []native.ScriptBlock
	nodes     []*native.ScriptNode // of all blocks
	constants map[int64]any
	lengths   map[int64]int // of lists, as they are made
	// declaredOnly leaves out the norms' writes. Whether those happen is plain only once a module is frozen.
	declaredOnly bool
}

func newSurvey(graphs []native.ScriptBlock) *survey {
	s := &survey{graphs: graphs, constants: map[int64]any{}, lengths: map[int64]int{}}
	s.collect(graphs)
	return s
}

func (s *survey) collect(blocks []native.ScriptBlock) {
	for _, block := range blocks {
		for i := range block.Nodes {
			node := &block.Nodes[i]
			s.nodes = append(s.nodes, node)
			if node.Constant != nil {
				s.constants[node.Outputs[0].ID] = node.Constant
			}
			if node.Kind == "prim::ListConstruct" {
				s.lengths[node.Outputs[0].ID] = len(node.Inputs)
			}
			if node.Attribute == "training" {
				s.constants[node.Outputs[0].ID] = false // The module is in eval mode.
			}
			if node.Kind == "prim::If" && s.constants[node.Inputs[0].ID] == false {
				node.Blocks = node.Blocks[1:]
				for i, output := range node.Blocks[0].Outputs {
					if constant, ok := s.constants[output.ID]; ok {
						s.constants[node.Outputs[i].ID] = constant
					}
				}
			}
			s.collect(node.Blocks)
		}
	}
}

// argument returns a node's constant for the first of the named parameters that it has, or nil.
func (s *survey) argument(node *native.ScriptNode, parameters ...string) any {
	for _, input := range node.Inputs {
		if slices.Contains(parameters, input.Parameter) {
			return s.constants[input.ID]
		}
	}
	return nil
}

// writes reports whether a node may write to one of its inputs.
func (s *survey) writes(node *native.ScriptNode, i int) bool {
	switch input := node.Inputs[i]; {
	case input.Written:
		return true
	case node.Kind == "prim::SetAttr" || node.Kind == "prim::Enter":
		return i == 0 // A context manager's methods are not inlined.
	case input.Parameter == "running_mean" || input.Parameter == "running_var":
		// The norms update these in training mode, and their schemas do not say so.
		return !s.declaredOnly && holdsMemory(input.Kind) && s.argument(node, "training", "use_input_stats") != false
	case node.Kind == "prim::CallMethod" || node.Kind == "prim::CallFunction":
		return true // What could not be inlined is a custom class or an interface.
	default:
		return !node.Declared && !builtIn(node.Kind)
	}
}

func builtIn(kind string) bool {
	return strings.HasPrefix(kind, "aten::") || strings.HasPrefix(kind, "prim::")
}

// writesAnything reports whether any node writes in place. It says nothing about where.
func (s *survey) writesAnything() bool {
	return slices.ContainsFunc(s.nodes, func(node *native.ScriptNode) bool {
		for i, input := range node.Inputs {
			// A call's lists and dicts are its own, so only their tensors matter.
			ownContainer := input.Written && (input.Kind == native.ListKind || input.Kind == native.DictKind)
			if s.writes(node, i) && (!ownContainer || strings.HasPrefix(node.Kind, "aten::_foreach")) {
				return true
			}
		}
		return false
	})
}

// trainingOperator names an operator that is fixed in training mode, or is "".
func (s *survey) trainingOperator() string {
	for _, node := range s.nodes {
		// A batch norm that keeps no statistics uses the batch's in eval mode too.
		untracked := slices.ContainsFunc(node.Inputs, func(input native.ScriptValue) bool {
			return input.Parameter == "running_mean" && input.Kind == native.NoneKind
		})
		if s.argument(node, "train", "training") == true && s.argument(node, "p", "dropout") != 0.0 && !untracked {
			return node.Kind
		}
	}
	return ""
}

// fixedDevice names a device other than the CPU on which every call of a graph would make a tensor, or is "".
func (s *survey) fixedDevice(graph native.ScriptBlock) string {
	for i := range graph.Nodes {
		if device, ok := s.argument(&graph.Nodes[i], "device").(string); ok && !strings.HasPrefix(device, "cpu") && device != "meta" {
			return device
		}
	}
	return ""
}

func (s *survey) has(kind string) bool {
	return slices.ContainsFunc(s.nodes, func(node *native.ScriptNode) bool { return node.Kind == kind })
}

func (s *survey) operators() map[string]int {
	uses := map[string]int{}
	for _, node := range s.nodes {
		if !strings.HasPrefix(node.Kind, "prim::") {
			uses[node.Kind]++
		}
	}
	return uses
}
