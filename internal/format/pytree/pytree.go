// Package pytree reads PyTorch's description of nested Python values, which exported programs and
// AOTInductor packages both use for their arguments and results.
package pytree

import (
	"encoding/json"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/signature"
)

const (
	maxBytes   = 4 << 20 // about 80,000 inputs or outputs
	maxNesting = 32
)

// Call is a program's arguments and result, as a file describes them.
type Call struct {
	InSpec, OutSpec string
	Names           []string            // of the positional parameters, if the file has them
	Fields          map[string][]string // of named tuples, by type
}

// Parse returns the parameters and the structure of the result.
func (c Call) Parse() (params []signature.Param, result *signature.Tree, err error) {
	call, err := (&treeReader{fields: c.Fields}).parse(c.InSpec)
	if err != nil {
		return nil, nil, errors.Wrap(err, "the structure of the inputs")
	}
	if result, err = (&treeReader{fields: c.Fields}).parse(c.OutSpec); err != nil {
		return nil, nil, errors.Wrap(err, "the structure of the outputs")
	}
	if len(call.Children) != 2 || call.Children[0].Kind != signature.List || call.Children[1].Kind != signature.Dict {
		return nil, nil, errors.New("the structure of the inputs is not a pair of arguments and keywords")
	}
	for i, tree := range call.Children[0].Children {
		name := "input_" + strconv.Itoa(i)
		if i < len(c.Names) {
			name = c.Names[i]
		}
		params = append(params, signature.Param{Name: name, Tree: tree})
	}
	for i, tree := range call.Children[1].Children {
		params = append(params, signature.Param{Name: call.Children[1].Keys[i], Tree: tree})
	}
	return params, result, nil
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

func (r *treeReader) parse(spec string) (*signature.Tree, error) {
	if len(spec) > maxBytes {
		return nil, errors.Errorf("its %d bytes are past the limit of %d", len(spec), maxBytes)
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

func (r *treeReader) tree(spec *treeJSON, depth int) (*signature.Tree, error) {
	switch {
	case spec == nil:
		return nil, errors.New("a part of it is missing")
	case depth > maxNesting:
		return nil, errors.Errorf("it is nested past the limit of %d", maxNesting)
	case spec.Type == "":
		r.leaves++
		return &signature.Tree{Index: r.leaves - 1}, nil
	}
	t := &signature.Tree{Kind: signature.List, Children: make([]*signature.Tree, len(spec.Children))}
	if keys := r.keys(spec); keys != nil && len(keys) == len(spec.Children) {
		t.Kind, t.Keys = signature.Dict, keys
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

func decode[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}
