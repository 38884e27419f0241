package family

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Decoder has the sizes of a network that generates text. They can be trusted once its graph is built.
type Decoder struct {
	Vocabulary, Layers int
	KeyHeads, Features int // of attention
	Window             int // of the layers that have one
}

// Decoder returns the sizes of a checkpoint that can generate text, or why it cannot.
func (c *Config) Decoder() (Decoder, error) {
	if c.family == nil || c.family.decoder == nil {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(families)), func(name string) bool { return families[name].decoder == nil })
		return Decoder{}, errors.Errorf("the model_type is %.40q, and ndtorch generates text with %s", c.ModelType, strings.Join(names, ", "))
	} else if head := c.SavedHead(); head != CausalLM && head != Bare {
		return Decoder{}, errors.Errorf("the checkpoint is a %.60s, and generating text needs a model %s", c.Architectures[0], CausalLM)
	}
	return c.family.decoder(c), nil
}

// step adds the inputs of a step of generation: input_ids, the two of [build.Step], and the pages of the layers
// without a window and with one. A last input, picks, lists the rows whose logits are the one output.
func (m *model) step() build.Texts {
	ids := m.input("input_ids", tensor.Int64, false, nil, length)
	step := &build.Step{
		Positions: m.input("position_ids", tensor.Int64, false, nil, length),
		Slices:    m.input("slices", tensor.Int64, false, nil, batch, 2),
	}
	for i, name := range []string{"pages", "window_pages"} {
		m.pageLists[i] = m.ListInput(name)
		m.inputs = append(m.inputs, signature.Input{Name: name, Value: m.pageLists[i].Value})
	}
	return build.Texts{IDs: ids, Step: step}
}

// pages returns the list that holds a layer with such a window.
func (m *model) pages(window int) value { return m.pageLists[min(window, 1)] }

// decoderTop adds a decoder's last norm and its head.
func (m *model) decoderTop(x value, norm func(value) value, table string, vocabulary int) {
	logits := func(x value) value { return m.words("lm_head", table, x, vocabulary) }
	if m.Paged {
		m.output("logits", logits(norm(x.Rows(m.input("picks", tensor.Int64, false, nil, sym.Symbol("picked"))))))
		return
	}
	if x = norm(x); m.Head == CausalLM {
		m.tokenOutput("logits", logits(x))
	} else if m.Head != Bare {
		m.refuse(Unimplemented("architectures", m.Architectures))
	}
	m.tokenOutput("last_hidden_state", x)
}
