package exported

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// elementKinds gives the kind of each element of the arguments that are lists.
var elementKinds = map[string]string{
	"as_tensors": "as_tensor", "as_optional_tensors": "as_optional_tensor", "as_nested_tensors": "as_tensors",
	"as_ints": "as_int", "as_floats": "as_float", "as_bools": "as_bool", "as_strings": "as_string",
	"as_sym_ints": "as_sym_int", "as_sym_floats": "as_sym_float", "as_sym_bools": "as_sym_bool",
	"as_int_lists": "as_ints", "as_float_lists": "as_floats",
}

var valueKinds = map[string]graph.Kind{
	"as_tensor": graph.Tensor, "as_sym_int": graph.Int, "as_sym_float": graph.Float, "as_sym_bool": graph.Bool,
}

// name returns the name of the value that an argument stands for, or "" if it is anything else.
func (u union) name() string {
	if _, ok := valueKinds[u.kind]; !ok {
		return ""
	}
	ref, _ := decode[struct { // whoever reads the argument as something else reports the error
		Name   string
		AsName string `json:"as_name"`
	}](u.value)
	return ref.Name + ref.AsName
}

func (u union) named() bool { return u.name() != "" }

// elements splits an argument that is a list.
func (u union) elements() ([]union, error) {
	items, err := decode[[]json.RawMessage](u.value)
	elements := make([]union, len(items))
	for i, item := range items {
		elements[i] = union{elementKinds[u.kind], item}
	}
	return elements, err
}

// operand reads an argument as a literal, a value defined earlier, or a list of those.
func (s *scope) operand(u union) (any, error) {
	if name := u.name(); name != "" {
		operand, ok := s.names[name]
		if !ok {
			return nil, errors.Errorf("%q is used before it is defined", name)
		}
		return operand, nil
	}
	if elementKinds[u.kind] != "" {
		elements, err := u.elements()
		if err != nil {
			return nil, err
		}
		return s.operands(elements)
	}
	switch u.kind {
	case "as_optional_tensor", "as_sym_int", "as_sym_float", "as_sym_bool":
		inner, err := decode[union](u.value)
		if err != nil || bytes.Count(inner.value, []byte("{")) > 1 {
			return nil, errors.Errorf("an argument of kind %q is malformed", u.kind)
		}
		return s.operand(inner)
	}
	return literal(u)
}

func (s *scope) operands(list []union) ([]any, error) {
	operands := make([]any, len(list))
	for i, u := range list {
		var err error
		if operands[i], err = s.operand(u); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

func literal(u union) (any, error) {
	switch u.kind {
	case "as_none":
		return nil, nil
	case "as_bool":
		return decode[bool](u.value)
	case "as_int":
		if b, err := decode[bool](u.value); err == nil { // Python's True is an int too
			return b, nil
		}
		return integer(string(bytes.TrimSpace(u.value)))
	case "as_string":
		return decode[string](u.value)
	case "as_float":
		f, err := decode[floatJSON](u.value)
		return float64(f), err
	case "as_complex":
		c, err := decode[struct{ Real, Imag floatJSON }](u.value)
		return complex(float64(c.Real), float64(c.Imag)), err
	case "as_device":
		device, err := decode[struct{ Type string }](u.value)
		return graph.Device(device.Type), err
	case "as_scalar_type":
		return enumerated(dtypes, "dtype", u)
	case "as_layout":
		return enumerated(layouts, "layout", u)
	case "as_memory_format":
		return enumerated(formats, "memory format", u)
	}
	return nil, errors.Errorf("an argument of kind %q is not supported here", u.kind)
}

var errWideInteger = errors.New("the integer is too large; write it as a float, or do this arithmetic on tensors")

// integer reads one of Python's integers, as far as PyTorch's operators take them.
func integer(text string) (any, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if !errors.Is(err, strconv.ErrRange) {
		return n, errors.WithStack(err)
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	return nil, errWideInteger
}

func enumerated[T any](table map[int]T, what string, u union) (any, error) {
	code, err := decode[int](u.value)
	if err != nil {
		return nil, err
	}
	return enumeration(table, what, code)
}

// define makes the value that an input or output names, with what the file says about it.
func (s *scope) define(u union) (*graph.Value, error) {
	v := &graph.Value{Name: u.name(), Kind: valueKinds[u.kind]}
	if v.Name == "" {
		return nil, errors.Errorf("a value of kind %q is not supported here", u.kind)
	}
	s.names[v.Name] = v
	switch v.Kind {
	case graph.Int:
		v.Expr = s.expr(s.json.Ints[v.Name])
	case graph.Float:
		v.Expr = s.expr(s.json.Floats[v.Name])
	case graph.Bool:
		v.Expr = s.expr(s.json.Bools[v.Name])
	default:
		meta := s.json.Tensors[v.Name]
		if meta == nil || len(meta.Sizes) > tensor.MaxRank {
			return nil, errors.Errorf("tensor %q has no description, or a rank past the limit of %d", v.Name, tensor.MaxRank)
		}
		var err error
		if v.DType, err = enumeration(dtypes, "dtype", meta.DType); err != nil {
			return nil, errors.Wrapf(err, "tensor %q", v.Name)
		}
		// The passes leave alone a tensor of unknown shape, as they must a sparse one.
		if layouts[meta.Layout] == graph.Strided {
			v.Shape, v.Strides = s.exprList(meta.Sizes), s.exprList(meta.Strides)
		}
	}
	return v, nil
}

// expr returns nil, for unknown, where the parser cannot follow. These expressions only describe
// values: the graph's nodes compute every size that is needed to run it.
func (r *reader) expr(n numberJSON) *sym.Expr {
	switch {
	case n.Int != nil:
		return sym.Int(*n.Int)
	case n.Expr == nil:
		return nil
	}
	e, seen := r.exprs[n.Expr.Text]
	if !seen {
		e, _ = sym.Parse(n.Expr.Text)
		r.exprs[n.Expr.Text] = e
	}
	return e
}

func (r *reader) exprList(numbers []numberJSON) []*sym.Expr {
	exprs := make([]*sym.Expr, len(numbers))
	for i, n := range numbers {
		exprs[i] = r.expr(n)
	}
	return exprs
}
