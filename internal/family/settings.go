package family

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// sizes are the settings that most transformers have.
type sizes struct {
	Vocabulary int              `json:"vocab_size"`
	Positions  int              `json:"max_position_embeddings"`
	Width      int              `json:"hidden_size"`
	Inner      int              `json:"intermediate_size"`
	Layers     int              `json:"num_hidden_layers"`
	Heads      int              `json:"num_attention_heads"`
	Activation layer.Activation `json:"hidden_act"`
	Epsilon    float64          `json:"layer_norm_eps"`
}

const baseSizes = `"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
	"hidden_act": "gelu", "layer_norm_eps": 1e-12`

// table returns an embedding with so many rows.
func (s *sizes) table(rows int) layer.Embedding { return layer.Embedding{Rows: rows, Width: s.Width} }

// caching says whether transformers generates with its cache, which applies any window that a config names.
type caching struct {
	UsesCache *bool `json:"use_cache"`
}

func (c caching) cached() bool { return c.UsesCache == nil || *c.UsesCache }

// ropeSettings are the places where a config may describe its one rope.
type ropeSettings struct {
	Scaling    layer.Rope `json:"rope_scaling"`
	Parameters layer.Rope `json:"rope_parameters"`
	Base       float64    `json:"rope_theta"`
	Share      float64    `json:"partial_rotary_factor"`
	Original   float64    `json:"original_max_position_embeddings"`
}

func (s *ropeSettings) rope(positions int) *layer.Rope {
	r := cmp.Or(s.Scaling, s.Parameters)
	r.Share, r.Original = cmp.Or(s.Share, r.Share), cmp.Or(s.Original, r.Original)
	return r.Filled(s.Base, positions)
}

// ropesByKind are the ropes of a model whose layers with a window have their own.
type ropesByKind struct {
	// Where all layers are of one kind, transformers writes stray settings beside these.
	Ropes struct {
		Full    *layer.Rope `json:"full_attention"`
		Sliding *layer.Rope `json:"sliding_attention"`
	} `json:"rope_parameters"`
	Scaling scaling `json:"rope_scaling"`
}

// scaling has the settings of a rope that overrule others.
type scaling struct{ json.RawMessage }

func (s *scaling) UnmarshalJSON(text []byte) error {
	s.RawMessage = slices.Clone(text)
	return json.Unmarshal(text, new(layer.Rope))
}

// rope completes one of the Ropes, which may be nil. transformers reads the older key "type" only in rope_parameters.
func (s *ropesByKind) rope(listed *layer.Rope, scaled bool, base float64, positions int) *layer.Rope {
	r := *cmp.Or(listed, &layer.Rope{Type: "default"})
	if scaled && s.Scaling.RawMessage != nil {
		_ = json.Unmarshal(s.Scaling.RawMessage, &r) // It was checked as it was read.
	}
	return r.Filled(base, positions)
}

// wholly returns a rope that turns all of a head. transformers' own rope disregards a share in these families,
// and its others then fail.
func wholly(m module, r *layer.Rope) *layer.Rope {
	if r.Share != 1 {
		m.Refuse("partial_rotary_factor", r.Share)
	}
	return r
}

// implemented has the settings that would change the arithmetic, each with the one value that we
// implement. That may also be left out, or be null.
var implemented = map[string]any{
	"position_embedding_type": "absolute", "is_decoder": false, "add_cross_attention": false, "is_causal": false,
	"pruned_heads": map[string]any{}, "quantization_config": nil, "rope_scaling": nil,
}

// otherCode matches the classes in an auto_map that keep a family's model_type and compute something else: Jina's
// and MosaicML's BERTs, which have ALiBi or a rope, and decoders that were made to see both ways.
var otherCode = regexp.MustCompile(`(?i)jina|bert_layers\.|modeling_lora\.|modeling_qwen\.Qwen2Model|bidirectional|BiModel|BiFor|EncoderModel`)

// read returns the graphs that a config describes, with any settings that overrule it.
func (f *family) read(config *checkpoint.Config, changes ...json.RawMessage) (map[Name]tower, error) {
	own, err := config.Section(f.section)
	if err != nil {
		return nil, err
	}
	settings := f.settings()
	if err := append(own.Over(f.defaults), changes...).Decode(settings); err != nil {
		return nil, err
	}
	return settings.graphs(), nil
}

// ties reports whether a config ties the words to the table. Of transformers' classes, some ask its top and some its section.
func (f *family) ties(config *checkpoint.Config) (bool, error) {
	var all map[string]any
	var top, own struct {
		Tied bool `json:"tie_word_embeddings"`
	}
	top.Tied = true
	section, err := config.Section(f.section)
	err = cmp.Or(err, section.Decode(&own), config.Over(f.defaults).Decode(&top), config.Decode(&all))
	if tied, set := all[f.oldTying].(bool); set {
		return tied, err
	}
	return top.Tied || own.Tied, err
}

// check returns why no graph can be written for a config, whatever the weights are.
func (f *family) check(config *checkpoint.Config) error {
	own, err := config.Section(f.section)
	var settings map[string]any
	if err := cmp.Or(err, slices.Concat(own, config.Settings).Decode(&settings)); err != nil {
		return err
	}
	only := maps.Clone(implemented)
	maps.Copy(only, f.fixed)
	for _, key := range slices.Sorted(maps.Keys(only)) {
		if value := settings[key]; value != nil && !slices.Contains(f.ignored, key) && !reflect.DeepEqual(value, only[key]) {
			return checkpoint.Unimplemented(key, value)
		}
	}
	classes, _ := settings["auto_map"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		if class, _ := classes[name].(string); strings.HasPrefix(name, "AutoModel") && otherCode.MatchString(class) {
			return checkpoint.Unimplemented("auto_map", class)
		}
	}
	return nil
}
