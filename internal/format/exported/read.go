// Package exported reads the files that torch.export.save writes.
// Reading needs no engine, and runs none of the file's code.
package exported

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/pytree"
)

// The files that Read accepts.
const (
	schemaMajor = 8
	oldestTorch = 6 // PyTorch 2.6
	newestTorch = 14

	maxJSONBytes = 256 << 20
	maxJSONItems = 8 << 20 // about 100,000 nodes
	maxNesting   = 32      // of blocks
)

// Format is the exported program.
var Format = format.Format{Name: "exported program", Entries: []string{"models/", flatProgram}, ReadsItself: true, Read: read}

func read(f format.File) (format.Contents, error) {
	a := f.Archive
	found, err := findLayout(a)
	if err != nil {
		return format.Contents{}, err
	}
	file, err := readJSON[programJSON](a, found.program)
	if file != nil && file.SchemaVersion.Major != 0 {
		if err := file.check(); err != nil { // says more than a failure to decode another version
			return format.Contents{}, err
		}
	}
	if err != nil {
		return format.Contents{}, err
	}
	weights, err := found.weights(a)
	if err != nil {
		return format.Contents{}, err
	}
	r := reader{exprs: map[string]*sym.Expr{}}
	return r.program(file, weights)
}

func programName(a *archive.Archive) (string, error) {
	var names []string
	for _, e := range a.Entries {
		if rest, ok := strings.CutPrefix(e.Name, a.Root()+"models/"); ok && strings.HasSuffix(rest, ".json") {
			names = append(names, strings.TrimSuffix(rest, ".json"))
		}
	}
	switch {
	case len(names) == 1:
		return names[0], nil
	case slices.Contains(names, "model"):
		return "model", nil
	case len(names) == 0:
		return "", errors.Errorf("the archive has no program in models/; export it again with PyTorch 2.%d to 2.%d", oldestTorch, newestTorch)
	}
	return "", errors.Errorf("the archive holds several programs, %.40q; save each alone with torch.export.save", names[:min(len(names), 8)])
}

// readJSON returns what it could decode, even with an error about a field's type.
func readJSON[T any](a *archive.Archive, name string) (*T, error) {
	entry := a.Entry(a.Root() + name)
	if entry == nil {
		return nil, errors.Errorf("the archive lacks %s; export the model again", name)
	}
	data, err := entry.Bytes(maxJSONBytes)
	if err != nil {
		return nil, err
	}
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("{")) > maxJSONItems {
		return nil, errors.Errorf("%s is past the limit of %d JSON items (about 100,000 nodes); export the model in parts", name, maxJSONItems)
	}
	value := new(T)
	return value, errors.Wrapf(json.Unmarshal(quoteBareFloats(data), value), "%s is not as PyTorch writes it", name)
}

func (v versionJSON) check() error {
	var major, minor int
	_, err := fmt.Sscanf(v.TorchVersion, "%d.%d", &major, &minor)
	if err != nil || major != 2 || minor < oldestTorch || minor > newestTorch || v.SchemaVersion.Major != schemaMajor {
		return errors.Errorf("the program was saved by PyTorch %.40q with export schema %d.%d; export it again with PyTorch 2.%d to 2.%d (schema %d)",
			v.TorchVersion, v.SchemaVersion.Major, v.SchemaVersion.Minor, oldestTorch, newestTorch, schemaMajor)
	}
	return nil
}

// A reader holds what the blocks of one program share.
type reader struct {
	exprs map[string]*sym.Expr // by their text, which repeats a great deal
}

func (r *reader) program(file *programJSON, weights weightSource) (none format.Contents, _ error) {
	module := &file.GraphModule
	if len(module.Calls) == 0 || module.Calls[0].Signature == nil || file.SchemaVersion.Major == 0 ||
		len(module.Signature.InputSpecs) != len(module.Graph.Inputs) ||
		len(module.Signature.OutputSpecs) != len(module.Graph.Outputs) {
		return none, errors.New("the program's version or signature is missing or does not fit its graph; export the model again")
	}
	body := &graph.Block{}
	top := r.newScope(&module.Graph, body, 0)
	inputs, state, err := top.programInputs(module.Signature.InputSpecs, weights)
	if err != nil {
		return none, err
	}
	outputs, err := top.run()
	if err != nil {
		return none, err
	}
	g := &graph.Graph{Body: body}
	if err := programOutputs(g, module.Signature.OutputSpecs, outputs, state); err != nil {
		return none, err
	}
	takeAssignments(g)
	forgetAutocastTypes(body)

	fields := map[string][]string{}
	for name, tuple := range module.NamedTuples {
		fields[name] = tuple.Fields
	}
	call := module.Calls[0].Signature
	params, result, err := pytree.Call{InSpec: call.InSpec, OutSpec: call.OutSpec, Names: call.ArgNames, Fields: fields}.Parse()
	if err != nil {
		return none, err
	}
	if signature.Leaves(params) != len(inputs) || result.Len() != len(body.Outputs) {
		return none, errors.New("the structure of the program's inputs or outputs does not fit its graph; export the model again")
	}
	s := signature.New(params, inputs, result, file.ranges(), file.Guards)
	if err := s.Unchecked(); err != nil {
		return none, errors.WithMessage(err, "the program has a condition on its inputs that ndtorch cannot check (export it with fewer dynamic sizes)")
	}
	restoreLayouts(body)
	return format.Contents{Graph: g, Signature: s}, nil
}

// programInputs defines the graph's inputs. It returns the caller's, and the weights by name.
func (s *scope) programInputs(specs []union, weights weightSource) ([]signature.Input, map[string]*graph.Value, error) {
	var inputs []signature.Input
	state := map[string]*graph.Value{}
	for i, u := range specs {
		spec, err := decode[specJSON](u.value)
		if err != nil {
			return nil, nil, err
		}
		arg := s.json.Inputs[i]
		if u.kind == "constant_input" || u.kind == "user_input" && !arg.named() {
			fixed, err := s.operand(arg)
			if errors.Is(err, errWideInteger) { // No caller can pass it, and no node reads it.
				fixed, err = decode[float64](arg.value)
			}
			if err != nil {
				return nil, nil, err
			}
			inputs = append(inputs, signature.Input{Fixed: fixed})
			continue
		}
		if u.kind == "custom_obj" {
			return nil, nil, errors.Errorf("the program holds a pickled object, %q, and only tensors are read; export a model that keeps its state in tensors", spec.Object)
		}
		v, err := s.define(arg)
		if err != nil {
			return nil, nil, err
		}
		switch u.kind {
		case "user_input":
			if v.Kind != graph.Tensor && v.Kind != graph.Int {
				return nil, nil, errors.Errorf("input %q is neither a tensor nor an integer", v.Name)
			}
			inputs = append(inputs, signature.Input{Value: v, Example: s.json.Tensors[v.Name].exampleShape()})
			s.block.Inputs = append(s.block.Inputs, v)
		case "parameter", "buffer", "tensor_constant":
			name := spec.Parameter + spec.Buffer + spec.Constant
			if err := weights.attach(v, name); err != nil {
				return nil, nil, errors.Wrapf(err, "weight %q", name)
			}
			state[name] = v
		case "token": // orders effects, as running the nodes in order does anyway
			s.names[v.Name] = nil
		default:
			return nil, nil, errors.Errorf("inputs of kind %q are not supported", u.kind)
		}
	}
	return inputs, state, nil
}

// programOutputs keeps the caller's outputs, and makes updates of the new values of state.
func programOutputs(g *graph.Graph, specs []union, outputs []any, state map[string]*graph.Value) error {
	for i, u := range specs {
		spec, err := decode[specJSON](u.value)
		if err != nil {
			return err
		}
		switch u.kind {
		case "user_output", "loss_output":
			g.Body.Outputs = append(g.Body.Outputs, outputs[i])
		case "buffer_mutation", "parameter_mutation":
			name := spec.Parameter + spec.Buffer
			if state[name] == nil {
				return errors.Errorf("the program writes %q, which it does not have", name)
			}
			g.Updates = append(g.Updates, graph.Update{Weight: state[name], To: outputs[i]})
		case "user_input_mutation", "token": // the caller's arrays never change
		default:
			return errors.Errorf("outputs of kind %q are not supported; export the forward pass alone", u.kind)
		}
	}
	return nil
}
