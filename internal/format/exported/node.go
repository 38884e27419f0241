package exported

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// A scope reads one of the file's graphs into a block. Each has its own names.
type scope struct {
	*reader
	json  *graphJSON
	block *graph.Block
	names map[string]any // operands
	depth int
}

func (r *reader) newScope(g *graphJSON, block *graph.Block, depth int) *scope {
	return &scope{reader: r, json: g, block: block, names: map[string]any{}, depth: depth}
}

// run appends the graph's nodes to the block, and returns its outputs.
func (s *scope) run() ([]any, error) {
	for i := range s.json.Nodes {
		n := &s.json.Nodes[i]
		if n.Name == "" && len(n.Outputs) > 0 { // older files name only the outputs
			n.Name = n.Outputs[0].name()
		}
		if err := s.node(n); err != nil {
			return nil, errors.Wrapf(err, "node %q (%s)", n.Name, n.Target)
		}
	}
	return s.operands(s.json.Outputs)
}

func (s *scope) node(in *nodeJSON) error {
	n := &graph.Node{Name: in.Name, Source: source(in.Metadata.StackTrace)}
	if name, ok := strings.CutPrefix(in.Target, "torch.ops.higher_order."); ok {
		if read := olderHigherOrder(name, in); read != nil {
			return read(s, n, in)
		}
		if read := higherOrder(name); read != nil {
			return read(s, n, in)
		}
		n.Op = "higher_order::" + name // reported with the other operators that are missing
		return s.add(n, in.Outputs)
	}
	n.Op = operatorName(in.Target)
	if strings.HasPrefix(n.Op, graph.ScalarPrefix) {
		if err := s.narrowIntegers(n.Op, in); err != nil {
			return err
		}
	}
	if err := s.arguments(n, in.Inputs); err != nil {
		return err
	}
	if how := quantized(n.Op); how != nil {
		return s.spell(n, how, in.Outputs)
	}
	if strings.HasPrefix(n.Op, "torchao::") {
		return errors.New("torchao's operators exist only in Python; " + decomposeAdvice)
	}
	if n.Op == "aten::detach_" || n.Op == "aten::requires_grad_" { // these write only autograd's records
		n.Op, n.Args = "aten::alias", n.Args[:min(1, len(n.Args))]
	}
	return s.add(n, in.Outputs)
}

// narrowIntegers fits Python's arithmetic on numbers to the executor's, whose integers have 64 bits
// and a sign. A larger literal can be used where Python would make it a float first.
func (s *scope) narrowIntegers(op string, in *nodeJSON) error {
	inFloats := op == graph.ScalarPrefix+"truediv" || slices.ContainsFunc(in.Inputs, func(a argumentJSON) bool { return a.Arg.kind == "as_sym_float" })
	for i, arg := range in.Inputs {
		operand, err := s.operand(arg.Arg)
		if _, unsigned := operand.(uint64); !unsigned && !errors.Is(err, errWideInteger) {
			continue
		}
		if !inFloats {
			return errors.Wrapf(errWideInteger, "%.40s", arg.Arg.value)
		}
		in.Inputs[i].Arg.kind = "as_float"
	}
	return nil
}

func (s *scope) arguments(n *graph.Node, args []argumentJSON) error {
	for _, arg := range args {
		operand, err := s.operand(arg.Arg)
		if err != nil {
			return errors.Wrapf(err, "argument %q", arg.Name)
		}
		n.Args = append(n.Args, graph.Arg{Name: arg.Name, Value: operand})
	}
	return nil
}

// add defines a node's outputs and appends it, followed by a node to unpack each that is a list.
func (s *scope) add(n *graph.Node, outputs []union) error {
	s.block.Nodes = append(s.block.Nodes, n)
	for _, u := range outputs {
		v := &graph.Value{Name: n.Name, Kind: graph.Opaque}
		var err error
		switch u.kind {
		case "as_none":
		case "as_tensors":
			v.Kind = graph.List
			var elements []union
			if elements, err = u.elements(); err == nil {
				err = s.add(&graph.Node{Name: n.Name, Op: graph.OpUnpack, Args: []graph.Arg{{Value: v}}, Source: n.Source}, elements)
			}
		default:
			v, err = s.define(u)
		}
		if err != nil {
			return err
		}
		n.Outputs = append(n.Outputs, v)
	}
	return nil
}

// call appends a node that does part of the work of the file's node n, and returns its one output.
// Nothing is known of that tensor until describe says what it is.
func (s *scope) call(n *graph.Node, op string, operands ...any) *graph.Value {
	part := graph.NewNode(op, []*graph.Value{{Name: n.Name}}, operands...)
	part.Source = n.Source
	s.block.Nodes = append(s.block.Nodes, part)
	return part.Outputs[0]
}

// describe makes v the tensor that an output of the file's node names.
func (s *scope) describe(v *graph.Value, output union) error {
	described, err := s.define(output)
	if err != nil {
		return err
	}
	*v, s.names[described.Name] = *described, v
	return nil
}

// scalarNames has the Python functions on numbers whose names differ from the executor's.
var scalarNames = map[string]string{"and_": "and", "or_": "or", "not_": "not", "int": "trunc"}

// operatorName turns a Python path, such as torch.ops.aten.add.Tensor or math.trunc, into a Node.Op.
func operatorName(target string) string {
	if rest, ok := strings.CutPrefix(target, "torch.ops."); ok {
		name := strings.Replace(strings.TrimSuffix(rest, ".default"), ".", "::", 1)
		if !(&graph.Node{Op: name}).Builtin() && !strings.HasPrefix(name, "ndtorch::") { // a file cannot name our own
			return name
		}
	}
	for _, module := range []string{"_operator.", "math.", "builtins.", "torch.sym_", "torch._sym_"} {
		if name, ok := strings.CutPrefix(target, module); ok {
			if renamed, ok := scalarNames[name]; ok {
				name = renamed
			}
			return graph.ScalarPrefix + name
		}
	}
	return "python::" + target
}

// source returns the innermost frame of a Python stack trace that is outside PyTorch itself,
// as "file:line: code", or failing that the innermost of all.
func source(trace string) string {
	var found string
	var outside bool
	for _, frame := range strings.Split(trace, `File "`)[1:] {
		file, rest, _ := strings.Cut(frame, `", line `)
		if inTorch := strings.Contains(file, "/torch/"); !inTorch || !outside {
			line, rest, _ := strings.Cut(rest, ",")
			found, outside = file+":"+line, !inTorch
			if lines := strings.SplitN(rest, "\n", 3); len(lines) > 1 && strings.TrimSpace(lines[1]) != "" {
				found += ": " + strings.TrimSpace(lines[1])
			}
		}
	}
	return found
}
