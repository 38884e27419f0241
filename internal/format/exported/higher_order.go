package exported

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var errMalformed = errors.New("its arguments or outputs are not as PyTorch writes them")

// higherOrder returns the reader for one of the operators that take graphs or operators as
// arguments, or nil. A graph's extra inputs become uses of the enclosing block's values.
func higherOrder(name string) func(*scope, *graph.Node, *nodeJSON) error {
	switch name {
	case "cond":
		return (*scope).cond
	case "while_loop":
		return (*scope).whileLoop
	case "scan":
		return (*scope).scan
	case "map_impl":
		return (*scope).mapRows
	case "wrap_with_autocast":
		return (*scope).autocast
	case "wrap_with_set_grad_enabled", "invoke_subgraph":
		return (*scope).subgraph
	case "associative_scan":
		return (*scope).associativeScan
	case "hints_wrapper":
		return (*scope).hinted
	case "out_dtype":
		return (*scope).widened
	case "with_effects":
		return (*scope).withEffects
	case "auto_functionalized_v2":
		return (*scope).functionalized
	}
	return nil
}

// split separates a node's graphs from its other arguments.
func (s *scope) split(in *nodeJSON) (graphs []*graphJSON, operands []any, err error) {
	for _, arg := range in.Inputs {
		if arg.Arg.kind != "as_graph" {
			operand, err := s.operand(arg.Arg)
			if err != nil {
				return nil, nil, err
			}
			operands = append(operands, operand)
			continue
		}
		if s.depth >= maxNesting {
			return nil, nil, errors.Errorf("graphs are nested past the limit of %d", maxNesting)
		}
		inner, err := decode[struct{ Graph graphJSON }](arg.Arg.value)
		if err != nil {
			return nil, nil, err
		}
		graphs = append(graphs, &inner.Graph)
	}
	return graphs, operands, nil
}

// lists is split for a node that has the given number of graphs, and whose first other arguments are lists.
func (s *scope) lists(in *nodeJSON, graphCount, listCount int) ([]*graphJSON, [][]any, error) {
	graphs, operands, err := s.split(in)
	if err != nil {
		return nil, nil, err
	}
	var lists [][]any
	for _, operand := range operands {
		if list, ok := operand.([]any); ok {
			lists = append(lists, list)
		}
	}
	if len(graphs) != graphCount || len(lists) != listCount {
		return nil, nil, errMalformed
	}
	return graphs, lists, nil
}

// enter reads g into block. Its first own inputs become the block's, and the rest stand for given.
func (s *scope) enter(g *graphJSON, block *graph.Block, own int, given []any) ([]any, error) {
	if len(g.Inputs) != own+len(given) {
		return nil, errMalformed
	}
	inner := s.newScope(g, block, s.depth+1)
	for _, u := range g.Inputs[:own] {
		v, err := inner.define(u)
		if err != nil {
			return nil, err
		}
		block.Inputs = append(block.Inputs, v)
	}
	for i, u := range g.Inputs[own:] {
		inner.names[u.name()] = given[i]
	}
	return inner.run()
}

// results returns a node's outputs, where one list of tensors stands for its elements.
func results(in *nodeJSON) ([]union, error) {
	switch {
	case len(in.Outputs) == 1 && in.Outputs[0].kind == "as_tensors":
		return in.Outputs[0].elements()
	case len(in.Outputs) == 1 && in.Outputs[0].kind == "as_none":
		return nil, nil
	}
	return in.Outputs, nil
}

// nest gives n a block for each graph and appends it. Each block gives the node's outputs, except
// a loop's condition, which gives one.
func (s *scope) nest(n *graph.Node, in *nodeJSON, graphs []*graphJSON, own int, given []any) error {
	outputs, err := results(in)
	if err != nil {
		return err
	}
	for i, g := range graphs {
		block := &graph.Block{}
		if block.Outputs, err = s.enter(g, block, own, given); err != nil {
			return err
		}
		want := len(outputs)
		if n.Op == graph.OpWhile && i == 0 {
			want = 1
		}
		if len(block.Outputs) < want {
			return errMalformed
		}
		block.Outputs = block.Outputs[:want]
		n.Blocks = append(n.Blocks, block)
	}
	return s.add(n, outputs)
}

// cond(predicate, true graph, false graph, operands)
func (s *scope) cond(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 2, 1)
	if err != nil {
		return err
	}
	n.Op = graph.OpIf
	if err := s.arguments(n, in.Inputs[:1]); err != nil {
		return err
	}
	return s.nest(n, in, graphs, 0, lists[0])
}

// while_loop(condition graph, body graph, carried values, operands)
func (s *scope) whileLoop(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 2, 2)
	if err != nil {
		return err
	}
	n.Op, n.Args = graph.OpWhile, graph.NewNode("", nil, lists[0]...).Args
	if err := s.nest(n, in, graphs, len(lists[0]), lists[1]); err != nil {
		return err
	}
	if len(n.Outputs) != len(n.Args) {
		return errMalformed
	}
	return nil
}

// scan(graph, carried values, tensors to step through, operands)
func (s *scope) scan(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 1, 3)
	if err != nil {
		return err
	}
	return s.stepThrough(n, in, graphs, lists[0], lists[1], lists[2])
}

// map_impl(graph, tensors to step through, operands)
func (s *scope) mapRows(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 1, 2)
	if err != nil {
		return err
	}
	return s.stepThrough(n, in, graphs, []any{}, lists[0], lists[1])
}

func (s *scope) stepThrough(n *graph.Node, in *nodeJSON, graphs []*graphJSON, carried, rows, given []any) error {
	n.Op, n.Args = graph.OpScan, []graph.Arg{{Value: carried}, {Value: rows}}
	if err := s.nest(n, in, graphs, len(carried)+len(rows), given); err != nil {
		return err
	}
	if len(rows) == 0 || len(n.Outputs) < len(carried) {
		return errMalformed
	}
	return nil
}

// associative_scan(graph, tensors to step through, operands) is a scan that starts from the first
// rows, and gives what it carries.
func (s *scope) associativeScan(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 1, 2)
	if err != nil {
		return err
	}
	outputs, err := results(in)
	if err != nil {
		return err
	}
	tables, block := lists[0], &graph.Block{}
	next, err := s.enter(graphs[0], block, 2*len(tables), lists[1])
	if err != nil {
		return err
	}
	if len(tables) == 0 || len(next) != len(tables) || len(outputs) != len(tables) {
		return errMalformed
	}
	var first, rest []any
	for _, table := range tables {
		first = append(first, s.call(n, "aten::select.int", table, int64(0), int64(0)))
		rest = append(rest, s.call(n, "aten::slice.Tensor", table, int64(0), int64(1)))
		n.Outputs = append(n.Outputs, &graph.Value{Name: n.Name}, &graph.Value{Name: n.Name})
	}
	block.Outputs = slices.Concat(next, next)
	n.Op, n.Args, n.Blocks = graph.OpScan, []graph.Arg{{Value: first}, {Value: rest}}, []*graph.Block{block}
	s.block.Nodes = append(s.block.Nodes, n)
	for i, u := range outputs {
		rows := []any{s.call(n, "aten::unsqueeze", first[i], int64(0)), n.Outputs[len(tables)+i]}
		if err := s.describe(s.call(n, "aten::cat", rows), u); err != nil {
			return err
		}
	}
	return nil
}

// wrap_with_autocast(device, dtype, enabled, cache enabled, graph, operands...)
func (s *scope) autocast(n *graph.Node, in *nodeJSON) error {
	graphs, operands, err := s.split(in)
	if err != nil {
		return err
	}
	if len(graphs) != 1 || len(operands) < 4 {
		return errMalformed
	}
	if operands[0] != "cpu" { // another device's autocast leaves CPU tensors alone
		return s.inline(in, graphs[0], operands[4:])
	}
	to, ok := operands[1].(tensor.DType)
	if !ok {
		to = tensor.BFloat16
	}
	enabled, _ := operands[2].(bool)
	n.Op, n.Args = graph.OpAutocast, []graph.Arg{{Name: "dtype", Value: to}, {Name: "enabled", Value: enabled}}
	return s.nest(n, in, graphs, 0, operands[4:])
}

// wrap_with_set_grad_enabled(enabled, graph, operands...) and invoke_subgraph(graph, name, operands...)
// just run their graphs: nothing records gradients here.
func (s *scope) subgraph(_ *graph.Node, in *nodeJSON) error {
	graphs, operands, err := s.split(in)
	if err != nil {
		return err
	}
	if len(graphs) != 1 || len(operands) < 1 {
		return errMalformed
	}
	return s.inline(in, graphs[0], operands[1:])
}

// hints_wrapper(graph, operands, keywords, hints), whose hints are for a compiler.
func (s *scope) hinted(_ *graph.Node, in *nodeJSON) error {
	in.Inputs = in.Inputs[:min(2, len(in.Inputs))]
	graphs, lists, err := s.lists(in, 1, 1)
	if err != nil {
		return err
	}
	return s.inline(in, graphs[0], lists[0])
}

func (s *scope) inline(in *nodeJSON, g *graphJSON, given []any) error {
	operands, err := s.enter(g, s.block, 0, given)
	if err != nil {
		return err
	}
	outputs, err := results(in)
	if err != nil {
		return err
	}
	if len(operands) < len(outputs) {
		return errMalformed
	}
	for i, u := range outputs {
		s.names[u.name()] = operands[i]
	}
	return nil
}

// wrapped sets n.Op to the operator that an argument names.
func wrapped(n *graph.Node, arg argumentJSON) error {
	target, err := decode[string](arg.Arg.value)
	n.Op = operatorName(target)
	if err != nil || n.Builtin() {
		return errMalformed
	}
	return nil
}

// out_dtype(operator, dtype, arguments...) converts the arguments to a type that holds them all and
// dtype too, calls the operator, and converts its result to dtype.
func (s *scope) widened(n *graph.Node, in *nodeJSON) error {
	if len(in.Inputs) < 2 || len(in.Outputs) != 1 {
		return errMalformed
	}
	if err := wrapped(n, in.Inputs[0]); err != nil {
		return err
	}
	_, operands, err := s.split(&nodeJSON{Inputs: in.Inputs[1:]})
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return errMalformed
	}
	to, operands := operands[0], operands[1:]
	common := s.call(n, "aten::zeros", graph.Ints(0), to) // Adding up tensors of next to no size finds the type.
	for _, operand := range operands {
		if v, ok := operand.(*graph.Value); ok && v.Kind == graph.Tensor {
			operand = s.call(n, "aten::new_zeros", v, graph.Ints(make([]int, min(1, len(v.Shape)))...))
		} else if _, isFloat := operand.(float64); !isFloat {
			continue
		}
		common = s.call(n, "aten::add.Tensor", common, operand)
	}
	for i, operand := range operands {
		if v, ok := operand.(*graph.Value); ok && v.Kind == graph.Tensor {
			operands[i] = s.call(n, "aten::type_as", v, common)
		}
	}
	return s.describe(s.call(n, "aten::to.dtype", s.call(n, n.Op, operands...), to), in.Outputs[0])
}

// with_effects(token, operator, arguments...) gives a new token and then the operator's results.
func (s *scope) withEffects(n *graph.Node, in *nodeJSON) error {
	if len(in.Inputs) < 2 || len(in.Outputs) < 1 {
		return errMalformed
	}
	if err := wrapped(n, in.Inputs[1]); err != nil {
		return err
	}
	if err := s.arguments(n, in.Inputs[2:]); err != nil {
		return err
	}
	s.names[in.Outputs[0].name()] = nil
	return s.add(n, in.Outputs[1:])
}

// auto_functionalized_v2(operator, arguments...) calls an operator that writes on copies of the
// tensors in _all_bases, and gives its results and then the copies. The written argument x is
// named by _x_base_index.
func (s *scope) functionalized(n *graph.Node, in *nodeJSON) error {
	if len(in.Inputs) < 1 {
		return errMalformed
	}
	if err := wrapped(n, in.Inputs[0]); err != nil {
		return err
	}
	if err := s.arguments(n, in.Inputs[1:]); err != nil {
		return err
	}
	bases, _ := n.Arg("_all_bases").([]any)
	own := len(in.Outputs) - len(bases)
	if own < 0 {
		return errMalformed
	}
	copies := make([]any, len(bases))
	for i, base := range bases {
		if v, ok := base.(*graph.Value); ok {
			clone := s.call(n, "aten::clone", v)
			clone.DType, clone.Shape, copies[i] = v.DType, v.Shape, clone
		}
	}
	n.Args = slices.DeleteFunc(n.Args, func(arg graph.Arg) bool { return arg.Name == "_all_bases" })
	for i, arg := range n.Args {
		name, hidden := strings.CutPrefix(arg.Name, "_")
		if !hidden {
			continue
		}
		name, whole := strings.CutSuffix(name, "_base_index")
		if !whole {
			return errors.Errorf("%s writes to a view or a list; export the program without run_decompositions()", n.Op)
		}
		n.Args[i] = graph.Arg{Name: name}
		if index, ok := arg.Value.(int64); ok && index >= 0 && index < int64(len(copies)) {
			n.Args[i].Value = copies[index]
		}
	}
	for i, u := range in.Outputs[own:] {
		s.names[u.name()] = copies[i]
	}
	return s.add(n, in.Outputs[:own])
}
