package family

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// ErrUnknown is a model_type that has no family.
var ErrUnknown = errors.Errorf("ndtorch has the families %s", modelTypes(func(*family) bool { return true }))

// Model is a checkpoint of a known family, from which graphs can be written. Its folder must stay open until they have loaded.
type Model struct {
	family  *family
	config  *checkpoint.Config
	towers  map[Name]tower
	weights *checkpoint.Weights

	savedBare bool // The weights' names are those of a model with no head.
	adapted   Head // that which an adapter was trained for, or ""
}

// Open reads a folder's settings and lists its weights. The adapter may be nil.
func Open(folder *checkpoint.Folder, config *checkpoint.Config, adapter *checkpoint.Adapter) (*Model, error) {
	f := families[config.ModelType]
	if f == nil {
		return nil, errors.WithMessage(ErrUnknown, describeType(config))
	}
	tied, tyingErr := f.ties(config)
	towers, err := f.read(config)
	if err := cmp.Or(f.check(config), err, tyingErr); err != nil {
		return nil, err
	}
	m := &Model{family: f, config: config, towers: towers}
	if m.weights, err = folder.Weights(f.rename); err != nil {
		return nil, err
	}
	m.savedBare = f.savedBare(m.weights) || config.Class() == "Gemma3Model" // That class stores prefixes too.
	f.tie(m.weights, tied)
	if adapter != nil {
		if err := adapter.Apply(m.weights, f.rename); err != nil {
			return nil, err
		}
	}
	return m, m.followAdapter(f)
}

// describeType starts the error for a model_type that we lack, which may differ from a family's only by its experts.
func describeType(config *checkpoint.Config) string {
	what := fmt.Sprintf("the model_type is %.40q", config.ModelType)
	if strings.Contains(config.ModelType, "moe") || config.ModelType == "mixtral" || config.ModelType == "qwen3_next" {
		what += ", a mixture of experts, of which no family here has any (choose a dense model)"
	}
	return what
}

// followAdapter overrules the config where an adapter does, be it applied now or merged before.
func (m *Model) followAdapter(f *family) (err error) {
	m.adapted = adaptedHeads[m.weights.Task]
	// One that was trained with added tokens brings a longer table.
	if table := m.weights.Tensors[f.table+".weight"]; table != nil && table.Adapted && len(table.Shape) == 2 {
		m.towers, err = f.read(m.config, fmt.Appendf(nil, `{"vocab_size": %d}`, table.Shape[0]))
	}
	return err
}

// TextLimits returns those of a config's texts, even if it has no family.
func TextLimits(config *checkpoint.Config) Limits {
	if f := families[config.ModelType]; f != nil {
		if towers, err := f.read(config); err == nil {
			return towers[Text].Limits
		}
	}
	var s sizes
	_ = config.Decode(&s) // Another architecture may mean something else by these names.
	return upTo(s.Positions)
}

// Limits returns those of one graph's texts.
func (m *Model) Limits(name Name) Limits { return m.towers[name].Limits }

// Main returns the graph that transformers' class of the model runs.
func (m *Model) Main() Name {
	switch {
	case m.Has(Pair) && m.weights.Tensors[textPath+"final_layer_norm.weight"] != nil: // A classifier of images is saved without that tower.
		return Pair
	case m.Has(Image):
		return Image
	case m.Has(Sound):
		return Sound
	}
	return Text
}

// Has reports whether the family has a graph.
func (m *Model) Has(name Name) bool { return m.towers[name].trunk != nil }

// CheckGenerates returns an error unless a config's family can generate text.
func CheckGenerates(config *checkpoint.Config) error {
	generates := func(f *family) bool { return f != nil && f.settings().graphs()[Text].heads[CausalLM] != nil }
	if !generates(families[config.ModelType]) {
		return errors.Errorf("%s, and ndtorch generates text with %s", describeType(config), modelTypes(generates))
	}
	return nil
}

// Write writes a graph up to its head's outputs, and returns its last hidden state too. With the Bare head,
// a graph that is not Padded has no output yet.
func (m *Model) Write(name Name, head Head, form layer.Form) (*layer.Graph, layer.Value, error) {
	t, ok := m.towers[name]
	if !ok {
		return nil, value{}, errors.Errorf("the model_type is %.40q, which reads no %s", m.config.ModelType, name)
	} else if head != Bare && t.heads[head] == nil {
		return nil, value{}, checkpoint.Unimplemented("architectures", m.config.Architectures)
	}
	g := layer.New(form)
	g.MaxTokens, g.Labels, g.Generates = t.MaxTokens, m.config.LabelCount(), head == CausalLM
	root := g.Root(m.weights)
	x := t.trunk(root)
	if name == Pair {
		return g, x, nil
	} else if form == layer.Step {
		x = g.Picked(x)
	}
	switch top := t.heads[head]; head {
	case Bare:
	case SequenceClassification, ImageClassification:
		g.Output("logits", top(root, x))
	case Features:
		g.Output(string(name)+"_embeds", top(root, x))
	case QuestionAnswering:
		ends := top(root, x)
		if form != layer.Padded { // It gives only its first output.
			g.Output("logits", ends)
		}
		g.TokenOutput("start_logits", ends.Select(1, 0))
		g.TokenOutput("end_logits", ends.Select(1, 1))
	default:
		g.TokenOutput("logits", top(root, x))
	}
	if form != layer.Padded {
		return g, x, nil
	}
	g.TokenOutput("last_hidden_state", x)
	if pool := t.heads[Bare]; head == Bare && pool != nil {
		if pooled := pool(root, x); pooled.Value != nil {
			g.Output("pooler_output", pooled)
		}
	}
	return g, x, nil
}
