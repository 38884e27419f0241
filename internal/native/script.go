package native

import "slices"

var (
	scriptLoad          = NewEntry("script_load")
	scriptFreeze        = NewEntry("script_freeze")
	scriptDropUnread    = NewEntry("script_drop_unread")
	scriptFoldBatchNorm = NewEntry("script_fold_batch_norm")
	scriptConvolutions  = NewEntry("script_convolutions")
	scriptPackLayers    = NewEntry("script_pack_layers")
	scriptCopy          = NewEntry("script_copy")
	scriptGraphs        = NewEntry("script_graphs")
	scriptMethod        = NewEntry("script_method")
)

// Script is a TorchScript module. Its owner must Release it.
type Script struct{ Object }

// ScriptFacts is what a module says about itself.
type ScriptFacts struct {
	Parameters int64
	Hooked     bool // it has forward hooks, which freezing would lose
	Methods    []string
}

// LoadScript reads a module onto the CPU, in eval mode. The source is an int64
// file descriptor, or the Handle of a tensor of bytes. Quantised weights are packed
// for QNNPACK, or else for the default engine.
func LoadScript(source any, size int64, qnnpack bool) (Script, ScriptFacts, error) {
	reply, err := scriptLoad.Do(source, size, qnnpack)
	if err != nil {
		return Script{}, ScriptFacts{}, err
	}
	script, facts := Script{reply.Object()}, ScriptFacts{Parameters: reply.Int(), Hooked: reply.Bool()}
	for reply.More() {
		facts.Methods = append(facts.Methods, reply.Text())
	}
	return script, facts, nil
}

func (s Script) with(methods []string) []any {
	args := []any{s.Object}
	for _, method := range methods {
		args = append(args, method)
	}
	return args
}

func readScript(reply *Reply, err error) (Script, error) {
	if err != nil {
		return Script{}, err
	}
	return Script{reply.Object()}, nil
}

// Freeze returns a script of the same module whose attributes are constants, but for those that
// are assigned and those at the paths given.
func (s Script) Freeze(written []string) (Script, error) {
	return readScript(scriptFreeze.Do(s.with(written)...))
}

// DropUnread frees the attributes that a frozen script does not read. The script that it came from can no longer run.
func (s Script) DropUnread() error {
	_, err := scriptDropUnread.Do(s.Object)
	return err
}

// Copy returns a module with the same code and constants, and copies of the attributes.
func (s Script) Copy() (Script, error) { return readScript(scriptCopy.Do(s.Object)) }

// FoldBatchNorm merges batch norms into the convolutions before them, in a frozen module that has not run.
func (s Script) FoldBatchNorm() error {
	_, err := scriptFoldBatchNorm.Do(s.Object)
	return err
}

// ScriptConvolution is a float32 convolution whose weights and settings are constants. One of a
// single dimension has images of one line.
type ScriptConvolution struct {
	Weights          [4]int64 // their shape
	Stride, Dilation [2]int64
	Groups           int64
	Transposed       bool
}

// Convolutions lists those of a frozen module that our kernels may take.
func (s Script) Convolutions() ([]ScriptConvolution, error) {
	r, err := scriptConvolutions.Do(s.Object)
	pair := func() [2]int64 { return [2]int64{r.Int(), r.Int()} }
	var list []ScriptConvolution
	for r.More() {
		list = append(list, ScriptConvolution{[4]int64{r.Int(), r.Int(), r.Int(), r.Int()}, pair(), pair(), r.Int(), r.Bool()})
	}
	return list, err
}

// ScriptPacking says which layers of a module go to our kernels.
type ScriptPacking struct {
	FewestOutputs int64    // of a linear layer
	Methods       []string // for each of Convolutions; "" leaves it as it is
	// AnyLayout has the operators that may get a convolution's result with the channels last. Each gives
	// a new tensor, and its in-place twin is included.
	AnyLayout []string
}

// PackLayers rewrites a frozen module that has not run. The module can no longer be copied.
func (s Script) PackLayers(p ScriptPacking) error {
	_, err := scriptPackLayers.Do(append(s.with(slices.Concat(p.Methods, p.AnyLayout)), p.FewestOutputs)...)
	return err
}

// Method returns a target for Call, which keeps the module alive, and its schema without self.
func (s Script) Method(name string, copyInputs, copyOutputs bool) (Object, *Schema, error) {
	reply, err := scriptMethod.Do(s.Object, name, copyInputs, copyOutputs)
	if err != nil {
		return 0, nil, err
	}
	return reply.Object(), reply.Schema(), nil
}

// ScriptBlock is a graph, a branch or a loop's body. A method's first input is self.
type ScriptBlock struct {
	Inputs, Outputs []ScriptValue
	Nodes           []ScriptNode
}

// ScriptNode is one operation.
type ScriptNode struct {
	Kind            string // "aten::add_", "prim::If"
	Declared        bool   // its schema says what it aliases and writes
	Inputs, Outputs []ScriptValue
	Constant        any    // of a prim::Constant that is a bool, a float or a device's name
	Attribute       string // that a prim::GetAttr reads
	Blocks          []ScriptBlock
}

// ScriptValue is a value where a node or a block uses or makes it.
type ScriptValue struct {
	ID               int64
	Kind             Kind   // looking through Optional
	Parameter        string // its name in the node's schema
	Aliased, Written bool
}

// Graphs returns those of the methods, and then of any hooks, with calls inlined.
func (s Script) Graphs(methods []string) ([]ScriptBlock, error) {
	reply, err := scriptGraphs.Do(s.with(methods)...)
	var graphs []ScriptBlock
	for reply.More() {
		graphs = append(graphs, reply.scriptBlock())
	}
	return graphs, err
}

func readList[T any](r *Reply, read func() T) []T {
	list := make([]T, r.List())
	for i := range list {
		list[i] = read()
	}
	return list
}

func (r *Reply) scriptBlock() ScriptBlock {
	return ScriptBlock{Inputs: readList(r, r.scriptValue), Outputs: readList(r, r.scriptValue), Nodes: readList(r, r.scriptNode)}
}

func (r *Reply) scriptNode() ScriptNode {
	return ScriptNode{
		Kind: r.Text(), Declared: r.Bool(), Inputs: readList(r, r.scriptValue), Outputs: readList(r, r.scriptValue),
		Constant: r.Value(nil), Attribute: r.Text(), Blocks: readList(r, r.scriptBlock),
	}
}

func (r *Reply) scriptValue() ScriptValue {
	return ScriptValue{ID: r.Int(), Kind: Kind(r.Text()), Parameter: r.Text(), Aliased: r.Bool(), Written: r.Bool()}
}
