package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// scalarArity has the number of arguments of each function in cgo/plan/scalar.h.
var scalarArity = func() map[string]int {
	arity := map[string]int{}
	for count, names := range []string{
		1: "neg pos abs not trunc floor ceil round float sqrt",
		2: "add sub mul truediv floordiv mod pow lshift rshift and or xor max min eq ne lt le gt ge",
		3: "ite",
	} {
		for name := range strings.FieldsSeq(names) {
			arity[graph.ScalarPrefix+name] = count
		}
	}
	return arity
}()

// Find returns the dispatcher's operator for a Node.Op, or nil.
func Find(op string) *native.Operator {
	name, overload, _ := strings.Cut(op, ".")
	return native.FindOperator(name, overload)
}

// Bind fits each node to its operator's schema; see [graph.Arg]. It reports all the missing
// operators at once, and refuses those that reach outside the process.
func Bind(g *graph.Graph) error {
	for n := range g.Nodes() {
		n.BoundTo = ""
	}
	return BindNew(g)
}

// BindNew is Bind for the nodes that have been added since, or that call something else now.
func BindNew(g *graph.Graph) error {
	missing := map[string]bool{}
	var first error
	for n := range g.Nodes() {
		if n.BoundTo == n.Op && len(n.Args) > 0 && n.Args[0].Name != "" {
			continue
		}
		var err error
		if arity, ok := scalarArity[n.Op]; ok {
			if len(n.Args) != arity || len(n.Outputs) != 1 {
				err = errors.Errorf("expected %d arguments and one output", arity)
			}
		} else if _, ok := builtins[n.Op]; ok {
			continue
		} else if op := Find(n.Op); op != nil {
			err = bind(n, op)
		} else {
			missing[n.Op] = true
		}
		if first == nil && err != nil {
			first = errors.WithMessage(err, label(n))
		}
	}
	if len(missing) > 0 {
		return missingError(slices.Sorted(maps.Keys(missing)))
	}
	return first
}

func missingError(names []string) error {
	var fixes []string
	for _, name := range names {
		fix := "load a custom operator's library with engine.LoadOps before this model (one written in Python cannot run here)"
		switch namespace, _, _ := strings.Cut(name, "::"); namespace {
		case "aten":
			fix = "export with the version of PyTorch that ndtorch was set up with, or call run_decompositions() before saving"
		case "higher_order", "python", "prims", "scalar":
			fix = "for one that exists only in Python, call run_decompositions() before saving, or compile an AOTInductor package"
		}
		if !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	return errors.Errorf("the program uses operators that this libtorch lacks: %s; %s", strings.Join(names, ", "), strings.Join(fixes, "; "))
}

// label names a node in an error.
func label(n *graph.Node) string {
	text := "node " + strconv.Quote(n.Name) + " (" + n.Op + ")"
	if n.Source != "" {
		text += " from " + n.Source
	}
	return text
}

func bind(n *graph.Node, op *native.Operator) error {
	if err := ops.Forbidden(op); err != nil {
		return err
	}
	args := make([]graph.Arg, len(op.Parameters))
	for position, arg := range n.Args {
		i := position
		if arg.Name != "" {
			i = slices.IndexFunc(op.Parameters, func(p native.Parameter) bool { return p.Name == arg.Name })
		}
		if i < 0 || i >= len(args) || args[i].Name != "" {
			return errors.Errorf("argument %d (%q) does not fit %s", position, arg.Name, op.Text)
		}
		p := &op.Parameters[i]
		if p.Name == "device" && n.Op == "aten::_assert_tensor_metadata" {
			arg.Value = nil // It only records where the example ran.
		}
		value, err := fit(&p.Type, p.Length, arg.Value)
		if err != nil {
			return errors.WithMessagef(err, "argument %q", p.Name)
		}
		args[i] = graph.Arg{Name: p.Name, Value: value}
	}
	for i := range args {
		p := &op.Parameters[i]
		if args[i].Name == "" {
			if !p.HasDefault {
				return errors.Errorf("argument %q of %s is missing", p.Name, op.Text)
			}
			args[i] = graph.Arg{Name: p.Name, Value: parseDefault(&p.Type, p.Default)}
		}
	}
	n.Args = args
	if err := fitOutputs(n, op); err != nil {
		return err
	}
	markEffects(n, op)
	n.BoundTo = n.Op
	return nil
}

func fitOutputs(n *graph.Node, op *native.Operator) error {
	if len(op.Results) == 0 && len(n.Outputs) == 1 && n.Outputs[0].Kind == graph.Opaque {
		n.Outputs = nil // Python's None
	}
	if len(n.Outputs) != len(op.Results) {
		return errors.Errorf("it has %d outputs, which does not fit %s", len(n.Outputs), op.Text)
	}
	for i, v := range n.Outputs {
		if (v.Kind == graph.List) != (op.Results[i].Type.Kind == native.ListKind) && v.Kind != graph.Opaque {
			return errors.Errorf("output %d does not fit %s", i, op.Text)
		}
	}
	return nil
}

// fit checks an operand against a type, and converts a literal as Python would. The executor
// converts the numbers that it computes.
func fit(t *native.Type, length int, operand any) (any, error) {
	if _, ok := operand.(native.Default); ok {
		return operand, nil
	}
	if v, ok := operand.(*graph.Value); ok && (v.Kind == graph.Opaque || v.Kind == graph.List && t.Kind == native.ListKind) {
		return v, nil
	}
	switch t.Kind {
	case native.AnyKind:
		return operand, nil
	case native.OptionalKind:
		if operand == nil {
			return nil, nil
		}
		return fit(&t.Members[0], length, operand)
	case native.ListKind:
		items, ok := operand.([]any)
		if !ok && length == 0 {
			break
		} else if !ok {
			items = slices.Repeat([]any{operand}, length)
		}
		fitted := make([]any, len(items))
		for i, item := range items {
			var err error
			if fitted[i], err = fit(&t.Members[0], 0, item); err != nil {
				return nil, err
			}
		}
		return fitted, nil
	default:
		if device, ok := operand.(graph.Device); ok && device != "cpu" {
			return nil, errors.Errorf("the program is fixed to the device %q; move the model and its example inputs to the CPU before export, "+
				`or apply torch.export.passes.move_to_device_pass(program, "cpu")`, string(device))
		}
		if fitted, ok := fitPlain(t.Kind, operand); ok {
			return fitted, nil
		}
	}
	return nil, errors.Errorf("expected %s, got %v", t.Text, operand)
}

func fitPlain(kind native.Kind, operand any) (any, bool) {
	number := kind == native.ScalarKind || kind == native.TensorKind
	integer := kind == native.IntKind || kind == native.SymIntKind
	float := kind == native.FloatKind || kind == native.SymFloatKind
	boolean := kind == native.BoolKind || kind == native.SymBoolKind
	switch v := operand.(type) {
	case *graph.Value:
		if v.Kind == graph.Tensor {
			return v, kind == native.TensorKind
		}
		return v, v.Kind != graph.List && (number || integer || float || boolean)
	case bool:
		if integer || float {
			return fitPlain(kind, map[bool]int64{true: 1}[v])
		}
		return v, number || boolean
	case int64:
		switch {
		case float:
			return float64(v), true
		case boolean:
			return v != 0, true
		}
		return v, number || integer || kind == native.DTypeKind || kind == native.LayoutKind || kind == native.MemoryFormatKind
	case uint64:
		if float {
			return float64(v), true
		}
		return v, number
	case float64:
		return v, number || float
	case complex128:
		return v, number || kind == native.ComplexKind
	case string:
		if kind == native.DeviceKind {
			return graph.Device(v), v == "cpu"
		}
		return v, kind == native.StringKind
	case tensor.DType:
		return v, kind == native.DTypeKind || integer
	case graph.Layout:
		return v, kind == native.LayoutKind || integer
	case graph.MemoryFormat:
		return v, kind == native.MemoryFormatKind || integer
	case graph.Device:
		return v, kind == native.DeviceKind
	}
	return nil, false
}

// parseDefault reads a default as libtorch prints it, so that passes can see it. One of a rarer
// type is left to the executor, as native.Default.
func parseDefault(t *native.Type, text string) any {
	switch {
	case t.Kind == native.OptionalKind && text == "None":
		return nil
	case t.Kind == native.OptionalKind:
		return parseDefault(&t.Members[0], text)
	case t.Kind == native.StringKind:
		return text
	case text == "True" || text == "False":
		return text == "True"
	case t.Kind == native.ListKind:
		items := []any{}
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
			n, err := strconv.ParseInt(item, 10, 64)
			if err != nil {
				return native.Default{}
			}
			items = append(items, n)
		}
		return items
	}
	var value any
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		value = n
	} else if f, err := strconv.ParseFloat(text, 64); err == nil {
		value = f
	}
	if fitted, ok := fitPlain(t.Kind, value); ok {
		return fitted
	}
	return native.Default{}
}
