package native

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Kind is the name of a c10::TypeKind.
type Kind string

// The kinds that Go can pass. There are more.
const (
	AnyKind          Kind = "AnyType"
	BoolKind         Kind = "BoolType"
	ComplexKind      Kind = "ComplexType"
	DeviceKind       Kind = "DeviceObjType"
	DictKind         Kind = "DictType"
	DTypeKind        Kind = "ScalarTypeType"
	EnumKind         Kind = "EnumType"
	FloatKind        Kind = "FloatType"
	GeneratorKind    Kind = "GeneratorType"
	IntKind          Kind = "IntType"
	LayoutKind       Kind = "LayoutType"
	ListKind         Kind = "ListType"
	MemoryFormatKind Kind = "MemoryFormatType"
	NoneKind         Kind = "NoneType"
	OptionalKind     Kind = "OptionalType"
	ScalarKind       Kind = "NumberType"
	StringKind       Kind = "StringType"
	SymBoolKind      Kind = "SymBoolType"
	SymFloatKind     Kind = "SymFloatType"
	SymIntKind       Kind = "SymIntType"
	TensorKind       Kind = "TensorType"
	TupleKind        Kind = "TupleType"
	UnionKind        Kind = "UnionType"
)

// Type is a type in a schema.
type Type struct {
	Kind    Kind
	Text    string // as Python would annotate it
	Field   string // its name, where it is a member of a named tuple
	Members []Type // of an optional, union, list, tuple or dict
}

// Parameter is an argument or a result in a schema.
type Parameter struct {
	Name        string
	Type        Type
	Length      int // N of an int[N], where one integer may stand for all
	Default     string
	HasDefault  bool
	KeywordOnly bool
	Aliased     bool // may share memory with a result or an argument
	Written     bool
}

// Schema is the signature of an operator or a method.
type Schema struct {
	Text                string
	Parameters, Results []Parameter
}

// Schema reads what write_schema wrote.
func (r *Reply) Schema() *Schema {
	return &Schema{Text: r.Text(), Parameters: r.parameters(), Results: r.parameters()}
}

func (r *Reply) parameters() []Parameter {
	list := make([]Parameter, r.List())
	for i := range list {
		list[i] = Parameter{
			Name: r.Text(), Type: r.readType(""), Length: int(r.Int()), Default: r.Text(),
			HasDefault: r.Bool(), KeywordOnly: r.Bool(), Aliased: r.Bool(), Written: r.Bool(),
		}
	}
	return list
}

func (r *Reply) readType(field string) Type {
	t := Type{Kind: Kind(r.Text()), Text: r.Text(), Field: field}
	for range r.List() {
		t.Members = append(t.Members, r.readType(r.Text()))
	}
	return t
}

// Operator is one overload of a dispatcher operator. It lives as long as the process.
type Operator struct {
	Name     string // "aten::add"
	Overload string // "Tensor"; "" for the default one
	Target   Object
	*Schema
}

// String returns the full name, such as "aten::add.Tensor".
func (op *Operator) String() string { return strings.TrimSuffix(op.Name+"."+op.Overload, ".") }

var (
	operatorFind  = NewEntry("operator_find")
	operatorNames = NewEntry("operator_names")

	overloads  sync.Map // name → []*Operator
	overloadMu sync.Mutex
)

// Overloads returns those of the operator with a name such as "aten::add", in
// the order in which PyTorch tries them. An unknown name has none.
func Overloads(name string) []*Operator {
	if found, ok := overloads.Load(name); ok {
		return found.([]*Operator)
	}
	overloadMu.Lock()
	defer overloadMu.Unlock()
	if found, ok := overloads.Load(name); ok {
		return found.([]*Operator)
	}
	reply, err := operatorFind.Do(name)
	if err != nil || !reply.More() {
		return nil // Not remembered: a library may yet define it.
	}
	var found []*Operator
	for reply.More() {
		found = append(found, &Operator{Name: name, Overload: reply.Text(), Target: reply.Object(), Schema: reply.Schema()})
	}
	overloads.Store(name, found)
	return found
}

// FindOperator returns one overload, or nil. The default one is called "" or "default".
func FindOperator(name, overload string) *Operator {
	for _, op := range Overloads(name) {
		if op.Overload == overload || (op.Overload == "" && overload == "default") {
			return op
		}
	}
	return nil
}

// OperatorNames returns the sorted names of all operators, without overloads.
func OperatorNames() []string {
	reply, _ := operatorNames.Do() // A failure leaves the reply empty.
	names := map[string]bool{}
	for reply.More() {
		names[reply.Text()] = true
	}
	return slices.Sorted(maps.Keys(names))
}
