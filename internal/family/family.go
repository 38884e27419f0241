// Package family writes the graph of a transformers checkpoint from its config and its weights. Each
// architecture is one file.
package family

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
)

// Head is what a network has on top, as transformers ends the names of its classes.
type Head string

// The heads. AsSaved is the one that the config names.
const (
	AsSaved                Head = ""
	Bare                   Head = "Model"
	CausalLM               Head = "ForCausalLM"
	MaskedLM               Head = "ForMaskedLM"
	SequenceClassification Head = "ForSequenceClassification"
	TokenClassification    Head = "ForTokenClassification"
	QuestionAnswering      Head = "ForQuestionAnswering"
	ImageClassification    Head = "ForImageClassification"
)

// Variant chooses among the graphs that a checkpoint can give. The zero value is transformers' own.
type Variant struct {
	Head Head
	// Packed makes a text model take input_ids and token_type_ids for texts that lie end to end, and
	// their lengths. It gives only its first output, with a row for each token or each text.
	Packed bool
	// Paged makes a decoder take a step of generation, as [model.step] describes.
	Paged bool
}

type family struct {
	prefix   string            // of the weights' names, when there is a head
	renames  *strings.Replacer // from other spellings of those names; may be nil
	defaults string            // JSON, for what a config may leave out
	ignored  []string          // settings that change the arithmetic only in other families
	// maxTokens is the length of the longest text, if that is not max_position_embeddings; may be nil.
	maxTokens func(*Config) int
	decoder   func(*Config) Decoder // nil unless the family can generate text
	write     func(*model)
}

// families go by the config's model_type.
var families = map[string]*family{
	"bert": &bert, "distilbert": &distilBERT, "roberta": &roberta, "xlm-roberta": &roberta, "camembert": &roberta,
	"mpnet": &mpnet, "modernbert": &modernBERT, "vit": &vit, "resnet": &resnet,
	"llama": &llama, "mistral": &mistral, "qwen2": &qwen2, "qwen3": &qwen3, "gpt2": &gpt2,
}

// ErrUnknown is a model_type that has no family.
var ErrUnknown = errors.Errorf("ndtorch has the families %s", strings.Join(slices.Sorted(maps.Keys(families)), ", "))

// Check returns why no graph can be written for a config, whatever its weights are.
func (c *Config) Check() error {
	if c.family == nil {
		return errors.WithMessagef(ErrUnknown, "the model_type is %.40q", c.ModelType)
	}
	return c.checkSettings()
}

// Build writes the graph of a config that has passed Check. The weights are float32, and have the file's names.
func Build(c *Config, weights map[string]*graph.Value, v Variant) (*graph.Graph, *signature.Signature, error) {
	m := &model{Builder: build.New(c.family.renamed(weights)), Config: c, Variant: v}
	if m.Head == AsSaved {
		// The heads of pretraining serve no user of a model.
		if m.Head = c.SavedHead(); m.Head == "ForPreTraining" {
			m.Head = Bare
		}
	}
	c.family.write(m)
	return m.finish()
}

var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

func (f *family) renamed(weights map[string]*graph.Value) map[string]*graph.Value {
	named := make(map[string]*graph.Value, len(weights))
	for _, stored := range slices.Sorted(maps.Keys(weights)) {
		name := oldNames.Replace(strings.TrimPrefix(stored, f.prefix+"."))
		if f.renames != nil {
			name = f.renames.Replace(name)
		}
		named[name] = weights[stored]
	}
	return named
}
