package family

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

type value = build.Value

var batch, length = sym.Symbol("batch"), sym.Symbol("length")

// model is a graph while a family writes it.
type model struct {
	*build.Builder
	*Config
	Variant

	refusal error // of the config, which comes before any mistake in the graph
	inputs  []signature.Input
	names   []string
	outputs []value

	pageLists [2]value
}

func (m *model) refuse(err error) { m.refusal = cmp.Or(m.refusal, err) }

// settings fills a struct from the config.
func (m *model) settings(into any) { m.refuse(m.Decode(into)) }

// layers yields the number and the name of each layer, where the format has a %d. It stops at a mistake,
// so a config cannot make it run for long.
func (m *model) layers(count int, format string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; i < count && m.Err() == nil && yield(i, fmt.Sprintf(format, i)); i++ {
		}
	}
}

func (m *model) input(name string, dtype tensor.DType, optional bool, example []int, sizes ...build.Size) value {
	x := m.Input(name, dtype, sizes...)
	m.inputs = append(m.inputs, signature.Input{Name: name, Value: x.Value, Optional: optional, Example: example})
	return x
}

// texts adds the inputs of a text model, and returns them with a row for each token.
func (m *model) texts(typed bool) (texts build.Texts, types value) {
	if m.Paged {
		return m.step(), types
	} else if m.Packed {
		texts.IDs = m.input("input_ids", tensor.Int64, false, nil, length)
		types = m.input("token_type_ids", tensor.Int64, false, nil, length)
		texts.Lengths = m.input("lengths", tensor.Int64, false, nil, batch)
		return texts, types
	}
	example := []int{1, min(32, m.MaxTokens())}
	ids := m.input("input_ids", tensor.Int64, false, example, batch, length)
	optional := func(name string, otherwise int) value {
		return m.input(name, tensor.Int64, true, example, batch, length).OrFilled(ids, otherwise).Flatten(0)
	}
	texts.IDs, texts.Mask = ids.Flatten(0), optional("attention_mask", 1)
	if typed {
		types = optional("token_type_ids", 0)
	}
	texts.Lengths = m.Op("full", tensor.Int64, []*sym.Expr{batch}, []*sym.Expr{batch}, length, tensor.Int64)
	return texts, types
}

// output adds the next of the results.
func (m *model) output(name string, x value) {
	if !m.Packed || len(m.outputs) == 0 {
		m.names, m.outputs = append(m.names, name), append(m.outputs, x)
	}
}

// tokenOutput is output for a value with a row for each token.
func (m *model) tokenOutput(name string, x value) {
	if !m.Packed && m.Err() == nil {
		sizes := []build.Size{batch, length}
		if len(x.Shape) == 2 {
			sizes = append(sizes, x.Size(1))
		}
		x = x.Reshape(sizes...)
	}
	m.output(name, x)
}

func (m *model) finish() (*graph.Graph, *signature.Signature, error) {
	g, err := m.Finish(m.outputs...)
	if err = cmp.Or(m.refusal, errors.WithMessage(err, "the weights do not fit config.json")); err != nil {
		return nil, nil, err
	}
	g.FewRows = m.Paged
	var params []signature.Param
	for i, input := range m.inputs {
		params = append(params, signature.Param{Name: input.Name, Tree: &signature.Tree{Index: i}})
	}
	result := &signature.Tree{Kind: signature.Dict, Keys: m.names}
	for i := range m.names {
		result.Children = append(result.Children, &signature.Tree{Index: i})
	}
	ranges := map[string]sym.Range{}
	if !m.Packed && !m.Paged && m.MaxTokens() > 0 {
		ranges[length.Name()] = sym.Range{Min: 1, Max: int64(m.MaxTokens())}
	}
	return g, signature.New(params, m.inputs, result, ranges, nil), nil
}
