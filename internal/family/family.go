// Package family writes the graphs of a transformers checkpoint from its config and its weights. Each
// architecture is one file, over the values of package layer.
package family

import (
	"maps"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

type (
	value  = layer.Value
	module = layer.Module
)

// family is how the checkpoints of one architecture are stored.
type family struct {
	// prefixes come before the weights' names when there is a head.
	prefixes []string
	// renames, which may be nil, takes other spellings of those names to the family's.
	renames *strings.Replacer
	// table and words are the layers that tie_word_embeddings ties, and biases has two names for one bias of words.
	table, words string
	biases       [2]string
	// shared are other names of table: its own, and an encoder's. alwaysTied disregards the config's word on tying.
	shared     []string
	alwaysTied bool
	// oldTying is a setting that overrules tie_word_embeddings, or "".
	oldTying string

	section  string   // of the config that has the settings; "" for the top
	defaults string   // JSON, for what a config may leave out
	ignored  []string // settings that change the arithmetic only in other families
	// fixed has settings of its own that change the arithmetic, as implemented does.
	fixed map[string]any
	// settings returns the struct that takes them.
	settings func() architecture
}

// architecture is a family's settings, which give its graphs.
type architecture interface{ graphs() map[Name]tower }

// Name is one of a family's graphs.
type Name string

// The names of graphs.
const (
	Text  Name = "text"
	Image Name = "image"
	// Pair runs the two above, and compares their vectors. Its trunk adds its outputs, and gives no hidden state.
	Pair  Name = "pair"
	Sound Name = "sound"
)

// tower is one graph: a trunk, which adds the inputs and gives the last hidden state, and the heads that may follow it.
// The head of the Bare model gives its pooler_output, or nothing.
type tower struct {
	trunk func(module) value
	heads map[Head]layer.Func
	Limits
}

// Limits are the lengths of a graph's texts. Each is 0 if there is none.
type Limits struct {
	// Positions is the config's own number, and MaxTokens the longest text that the graph takes.
	Positions, MaxTokens int
	// Padded says that a text must be padded to MaxTokens, as it was in training.
	Padded bool
}

// upTo returns the limits of a model that learns so many positions.
func upTo(positions int) Limits { return Limits{Positions: positions, MaxTokens: positions} }

// stretched returns the limits of a model whose rope may reach past its positions.
func stretched(positions int, rope *layer.Rope) Limits {
	return Limits{Positions: positions, MaxTokens: rope.Reach(positions)}
}

// families go by the config's model_type.
var families = map[string]*family{
	"bert": &bertFamily, "distilbert": &distilBERTFamily, "roberta": &robertaFamily, "xlm-roberta": &robertaFamily,
	"camembert": &robertaFamily, "mpnet": &mpnetFamily, "modernbert": &modernBERTFamily,
	"deberta-v2": &debertaFamily, "electra": &electraFamily, "nomic_bert": &nomicFamily,
	"vit": &vitFamily, "resnet": &resnetFamily, "dinov2": &dinov2Family, "dinov2_with_registers": &dinov2RegistersFamily,
	"clip": &clipFamily, "clip_text_model": &clipTextFamily, "clip_vision_model": &clipImageFamily,
	"siglip": &siglipFamily, "siglip_text_model": &siglipTextFamily, "siglip_vision_model": &siglipImageFamily,
	"llama": &llamaFamily, "mistral": &mistralFamily, "qwen2": &qwen2Family, "qwen3": &qwen3Family, "gpt2": &gpt2Family,
	"t5": &t5Family, "mt5": &mt5Family, "bart": &bartFamily, "mbart": &mbartFamily, "marian": &marianFamily, "m2m_100": &m2mFamily,
	"whisper": &whisperFamily, "wav2vec2": &wav2vec2Family,
	"gemma3_text": &gemma3Family, "gemma3": &gemma3WholeFamily,
	"phi3": &phi3Family, "smollm3": &smolLM3Family, "lfm2": &lfm2Family, "qwen3_5_text": &qwen35Family, "qwen3_5": &qwen35WholeFamily,
}

// modelTypes lists the families that keep accepts, for a message.
func modelTypes(keep func(*family) bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(families)), func(name string) bool { return !keep(families[name]) })
	return strings.Join(names, ", ")
}

// savedBare reports whether no weight was stored under a prefix.
func (f *family) savedBare(weights *checkpoint.Weights) bool {
	for _, w := range weights.Tensors {
		if slices.ContainsFunc(f.prefixes, func(prefix string) bool { return strings.HasPrefix(w.Name, prefix) }) {
			return false
		}
	}
	return true
}

// tie lets each name of the table, and the layer of words if it is tied, stand in for those that the file lacks.
func (f *family) tie(weights *checkpoint.Weights, tied bool) {
	names := slices.Clone(f.shared)
	if tied || f.alwaysTied { // An encoder's table may be another language's, so it is the last resort.
		names = slices.Insert(names, min(1, len(names)), f.words)
	}
	for _, name := range slices.Concat(names, names) { // The first round may only find the table.
		weights.Tie(f.table+".weight", name+".weight")
	}
	weights.Tie(f.biases[0], f.biases[1])
}

var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

// rename gives a stored weight the name that the family's graphs use.
func (f *family) rename(name string) string {
	for _, prefix := range f.prefixes {
		name = strings.TrimPrefix(name, prefix)
	}
	name = oldNames.Replace(name)
	if f.renames != nil {
		name = f.renames.Replace(name)
	}
	return name
}
