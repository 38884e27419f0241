package family

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var debertaFamily = family{
	prefixes: []string{"deberta."},
	// The head that guesses words has two spellings.
	renames: strings.NewReplacer("lm_predictions.lm_head.bias", "cls.predictions.bias", "lm_predictions.lm_head.", "cls.predictions.transform."),
	table:   wordTable, words: bertFamily.words,
	biases: bertFamily.biases,
	fixed:  map[string]any{"conv_groups": 1.0},
	defaults: `{"vocab_size": 128100, "max_position_embeddings": 512, "hidden_size": 1536, "intermediate_size": 6144, "num_hidden_layers": 24,
		"num_attention_heads": 24, "hidden_act": "gelu", "layer_norm_eps": 1e-7, "position_biased_input": true,
		"pooler_hidden_act": "gelu", "conv_act": "tanh"}`,
	settings: func() architecture { return &deberta{} },
}

// deberta is BERT whose attention weighs what two tokens are apart from where they lie. It serves versions 2 and 3.
type deberta struct {
	bert
	Narrow   int              `json:"embedding_size"`
	Features int              `json:"attention_head_size"`
	Absolute bool             `json:"position_biased_input"`
	Pooling  layer.Activation `json:"pooler_hidden_act"`

	Relative     bool    `json:"relative_attention"`
	Terms        choices `json:"pos_att_type"`
	Shared       bool    `json:"share_att_key"`
	Furthest     int     `json:"max_relative_positions"`
	Buckets      int     `json:"position_buckets"`
	RelativeNorm choices `json:"norm_rel_ebd"`

	Taps           int              `json:"conv_kernel_size"`
	ConvActivation layer.Activation `json:"conv_act"`
}

// choices is a list, which a config may give as one text with bars in it.
type choices []string

func (c *choices) UnmarshalJSON(text []byte) error {
	var joined string
	if json.Unmarshal(text, &joined) != nil {
		return json.Unmarshal(text, (*[]string)(c))
	}
	*c = strings.Fields(strings.ReplaceAll(strings.ToLower(joined), "|", " "))
	return nil
}

func (s *deberta) graphs() map[Name]tower {
	s.Narrow = cmp.Or(s.Narrow, s.Width)
	limits := Limits{Positions: s.Positions}
	if s.Absolute {
		limits = upTo(s.Positions)
	}
	return map[Name]tower{Text: {trunk: s.trunk, Limits: limits, heads: encoderHeads(nil, map[Head]layer.Func{
		SequenceClassification: func(m module, x value) value {
			x = s.Pooling.Apply(m, layer.Dense(s.Width).Apply(m.At("pooler.dense"), m.Texts.First(x)))
			return layer.Classifier{}.Apply(m.At("classifier"), x)
		},
		MaskedLM: s.guessWords(s.Narrow),
	})}}
}

func (s *deberta) trunk(m module) value {
	words := s.embed(m.At("embeddings"))
	x, block := words, s.block(s.attention(m.At("encoder")))
	for i, layers := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(layers, x)
		if i == 0 && s.Taps > 0 {
			near := layer.TokenConv{Taps: s.Taps}.Apply(m.At("encoder.conv.conv"), words)
			x = m.Texts.Masked(s.norm().Apply(m.At("encoder.conv.LayerNorm"), x.Add(s.ConvActivation.Apply(m, near))), 0)
		}
	}
	return x
}

func (s *deberta) embed(m module) value {
	table := func(name string, rows int, ids value) value {
		return layer.Embedding{Rows: rows, Width: s.Narrow}.Apply(m.At(name), ids)
	}
	x, types := table("word_embeddings", s.Vocabulary, m.Tokens()), m.TokenTypes()
	if s.Absolute {
		x = x.Add(table("position_embeddings", s.Positions, m.Texts.Positions()))
	}
	if s.Types > 0 {
		x = x.Add(table("token_type_embeddings", s.Types, types))
	}
	if s.Narrow != s.Width {
		x = layer.Linear{Outputs: s.Width}.Apply(m.At("embed_proj"), x)
	}
	return m.Texts.Masked(s.norm().Apply(m.At("LayerNorm"), x), 0)
}

// attention gives every layer the same embeddings of distances.
func (s *deberta) attention(m module) layer.Disentangled {
	a := layer.Disentangled{Attention: s.sizes.attention(layer.Projections{
		Query: "attention.self.query_proj", Key: "attention.self.key_proj", Value: "attention.self.value_proj", Out: "attention.output.dense",
	})}
	a.Features = s.Features
	if slices.Contains(s.Terms, "c2p") {
		a.DistanceKey = "attention.self.pos_key_proj"
	}
	if slices.Contains(s.Terms, "p2c") {
		a.DistanceQuery = "attention.self.pos_query_proj"
	}
	if !s.Relative {
		return a
	}
	buckets := layer.LogBuckets{Count: s.Buckets, Furthest: s.Furthest}
	if s.Furthest < 1 {
		buckets.Furthest = s.Positions
	}
	a.Shared, a.Distances = s.Shared, s.table(buckets.Rows()).Whole(m.At("rel_embeddings"))
	if table := a.Distances; slices.Contains(s.RelativeNorm, "layer_norm") {
		a.Distances = m.AtLoad(table.Name, func() value { return s.norm().Apply(m.At("LayerNorm"), table) })
	}
	a.Buckets = buckets.ByDistance(m)
	return a
}
