package exported

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// Interface is how a program is called, and what it returns.
type Interface struct {
	Params []Param // in the order of the module's forward method
	Inputs []Input // the leaves of Params, in order
	Result *Tree

	byName      map[string]int // indexes Params
	flat        bool           // each parameter is one input, and none is fixed
	tensorsOnly bool           // Inputs leaves out those that are not tensors
	constraints
}

// Param is a parameter of the module's forward method.
type Param struct {
	Name string
	Tree *Tree
}

// Input is one leaf of the parameters.
type Input struct {
	Name  string       // such as "x", "pair[0]" or "batch.mask"
	Value *graph.Value // a tensor or an integer; nil if export fixed this input
	Fixed any          // what it was fixed to: nil, bool, int64, float64 or string

	example []int // the shape that export saw; nil if unknown
}

// TreeKind says what a Tree is.
type TreeKind uint8

// The kinds of tree. Dataclasses and named tuples are Dicts of their fields.
const (
	Leaf TreeKind = iota
	List
	Dict
)

// Tree is the structure of a Python value whose leaves are a graph's inputs or outputs.
type Tree struct {
	Kind     TreeKind
	Index    int      // of a Leaf, among all the leaves
	Keys     []string // of a Dict
	Children []*Tree
}

// Leaves calls visit with each leaf's index and name. The names start with name, the tree's own.
func (t *Tree) Leaves(name string, visit func(index int, name string)) {
	if t.Kind == Leaf {
		visit(t.Index, name)
	}
	for i, child := range t.Children {
		child.Leaves(t.childName(name, i), visit)
	}
}

func (t *Tree) childName(name string, i int) string {
	if t.Kind == Dict {
		return strings.TrimPrefix(name+"."+t.Keys[i], ".")
	}
	return name + "[" + strconv.Itoa(i) + "]"
}

// NewInterface describes a call of compiled code, which takes the given tensors and was specialised
// to any other arguments. Where there are such, nothing says which they are or what they were.
func NewInterface(inSpec, outSpec string, tensors []*graph.Value, ranges map[string]sym.Range, outputCount int) (*Interface, error) {
	f := &Interface{Inputs: make([]Input, len(tensors))}
	leaves, outputs, err := f.parseTrees(inSpec, outSpec, nil, nil)
	if err != nil {
		return nil, err
	}
	if outputs != outputCount {
		return nil, errors.New("the structure of the outputs does not fit the compiled code")
	}
	for i, v := range tensors {
		f.Inputs[i] = Input{Name: "input_" + strconv.Itoa(i), Value: v}
	}
	if f.tensorsOnly = leaves != len(tensors); !f.tensorsOnly {
		f.nameInputs()
	}
	f.constrain(ranges, nil)
	return f, nil
}

func (f *Interface) structure(inSpec, outSpec string, names []string, fields map[string][]string, outputCount int) error {
	inputs, outputs, err := f.parseTrees(inSpec, outSpec, names, fields)
	if err != nil {
		return err
	}
	if inputs != len(f.Inputs) || outputs != outputCount {
		return errors.New("the structure of the program's inputs or outputs does not fit its graph; export the model again")
	}
	f.nameInputs()
	return nil
}

func (f *Interface) nameInputs() {
	f.flat = true
	for _, param := range f.Params {
		param.Tree.Leaves(param.Name, func(i int, name string) { f.Inputs[i].Name = name })
		f.flat = f.flat && param.Tree.Kind == Leaf && f.Inputs[param.Tree.Index].Value != nil
	}
}

// parseTrees sets Params and Result, and returns how many leaves each has.
func (f *Interface) parseTrees(inSpec, outSpec string, names []string, fields map[string][]string) (inputs, outputs int, err error) {
	in, out := treeReader{fields: fields}, treeReader{fields: fields}
	call, err := in.parse(inSpec)
	if err != nil {
		return 0, 0, errors.Wrap(err, "the structure of the inputs")
	}
	if f.Result, err = out.parse(outSpec); err != nil {
		return 0, 0, errors.Wrap(err, "the structure of the outputs")
	}
	if len(call.Children) != 2 || call.Children[0].Kind != List || call.Children[1].Kind != Dict {
		return 0, 0, errors.New("the structure of the inputs is not a pair of arguments and keywords")
	}
	for i, tree := range call.Children[0].Children {
		name := "input_" + strconv.Itoa(i)
		if i < len(names) {
			name = names[i]
		}
		f.Params = append(f.Params, Param{name, tree})
	}
	for i, tree := range call.Children[1].Children {
		f.Params = append(f.Params, Param{call.Children[1].Keys[i], tree})
	}
	f.byName = map[string]int{}
	for i, param := range f.Params {
		f.byName[param.Name] = i
	}
	return in.leaves, out.leaves, nil
}

// treeJSON is a pytree spec, as torch.utils._pytree.treespec_dumps writes it.
type treeJSON struct {
	Type     string
	Context  json.RawMessage
	Children []*treeJSON `json:"children_spec"`
}

type treeReader struct {
	fields map[string][]string // of named tuples, by type
	leaves int
}

func (r *treeReader) parse(spec string) (*Tree, error) {
	if len(spec) > maxSpecBytes {
		return nil, errors.Errorf("its %d bytes are past the limit of %d", len(spec), maxSpecBytes)
	}
	var version int
	var root *treeJSON
	if err := json.Unmarshal([]byte(spec), &[2]any{&version, &root}); err != nil {
		return nil, errors.WithStack(err)
	}
	if version != 1 {
		return nil, errors.Errorf("its version is %d, not 1", version)
	}
	return r.tree(root, 0)
}

func (r *treeReader) tree(spec *treeJSON, depth int) (*Tree, error) {
	switch {
	case spec == nil:
		return nil, errors.New("a part of it is missing")
	case depth > maxNesting:
		return nil, errors.Errorf("it is nested past the limit of %d", maxNesting)
	case spec.Type == "":
		r.leaves++
		return &Tree{Index: r.leaves - 1}, nil
	}
	t := &Tree{Kind: List, Children: make([]*Tree, len(spec.Children))}
	if keys := r.keys(spec); keys != nil && len(keys) == len(spec.Children) {
		t.Kind, t.Keys = Dict, keys
	}
	for i, child := range spec.Children {
		var err error
		if t.Children[i], err = r.tree(child, depth+1); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// keys returns the names of a container's children, or nil. Each type of container has its own
// form of context, and one that is not among these is taken for a list.
func (r *treeReader) keys(spec *treeJSON) []string {
	context := []byte(spec.Context)
	if text, err := decode[string](context); err == nil {
		if spec.Type == "collections.namedtuple" {
			return r.fields[text]
		}
		context = []byte(text)
	}
	if defaulted, err := decode[struct {
		Keys json.RawMessage `json:"dict_context"`
	}](context); err == nil {
		context = defaulted.Keys
	}
	if dataclass, err := decode[[][]string](context); err == nil && len(dataclass) == 2 {
		return dataclass[0] // the second has the fields that were None
	}
	items, _ := decode[[]json.RawMessage](context)
	if items == nil {
		return nil
	}
	keys := make([]string, len(items))
	for i, item := range items {
		var err error
		if keys[i], err = decode[string](item); err != nil {
			keys[i] = string(item) // such as an integer
		}
	}
	return keys
}
