package family

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var modernBERTFamily = family{
	prefixes: []string{"model."},
	table:    "embeddings.tok_embeddings", words: "decoder",
	ignored: []string{"position_embedding_type", "rope_scaling"},
	defaults: `{"vocab_size": 50368, "max_position_embeddings": 8192, "hidden_size": 768, "intermediate_size": 1152,
		"num_hidden_layers": 22, "num_attention_heads": 12, "hidden_activation": "gelu", "norm_eps": 1e-5,
		"local_attention": 128, "global_attn_every_n_layers": 3, "global_rope_theta": 160000, "local_rope_theta": 10000,
		"decoder_bias": true, "classifier_pooling": "cls", "classifier_activation": "gelu"}`,
	settings: func() architecture { return &modernBERT{} },
}

// modernBERT has rotary positions, gated layers, and attention that is local in most layers.
type modernBERT struct {
	sizes
	ropesByKind
	Features    int              `json:"head_dim"`
	Gate        layer.Activation `json:"hidden_activation"`
	NormEpsilon float64          `json:"norm_eps"`
	Span        int              `json:"local_attention"`
	Reach       *int             `json:"sliding_window"` // half of that, which overrules it
	GlobalEvery int              `json:"global_attn_every_n_layers"`
	Kinds       layer.Kinds      `json:"layer_types"`
	GlobalBase  float64          `json:"global_rope_theta"`
	LocalBase   float64          `json:"local_rope_theta"`

	NormBias      bool             `json:"norm_bias"`
	AttentionBias bool             `json:"attention_bias"`
	InnerBias     bool             `json:"mlp_bias"`
	HeadBias      bool             `json:"classifier_bias"`
	DecoderBias   bool             `json:"decoder_bias"`
	Pooling       string           `json:"classifier_pooling"`
	HeadGate      layer.Activation `json:"classifier_activation"`
}

func (s *modernBERT) norm() layer.LayerNorm {
	return layer.LayerNorm{Epsilon: s.NormEpsilon, NoBias: !s.NormBias}
}

func (s *modernBERT) graphs() map[Name]tower {
	head := layer.Transform{Dense: "head.dense", Normed: "head.norm", Linear: layer.Linear{Biased: s.HeadBias}, Activation: s.HeadGate, Norm: s.norm()}
	return map[Name]tower{Text: {s.trunk, encoderHeads(head, map[Head]layer.Func{
		SequenceClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier"), head.Apply(m, s.pool(m, x)))
		},
		MaskedLM: func(m module, x value) value {
			return layer.Linear{Outputs: s.Vocabulary, Biased: s.DecoderBias}.Apply(m.At("decoder"), head.Apply(m, x))
		},
	}), upTo(s.Positions)}}
}

func (s *modernBERT) trunk(m module) value {
	norm := s.norm()
	mlp := layer.GatedMLP{Up: "mlp.Wi", Down: "mlp.Wo", Linear: layer.Linear{Outputs: s.Inner, Biased: s.InnerBias}, Activation: s.Gate}
	x := norm.Apply(m.At("embeddings.norm"), s.table(s.Vocabulary).Apply(m.At("embeddings.tok_embeddings"), m.Tokens()))
	for i, m := range m.At("layers").Layers(s.Layers) {
		in := x
		if i > 0 {
			in = norm.Apply(m.At("attn_norm"), x)
		}
		x = x.Add(s.attention(m, i).Apply(m, in))
		x = x.Add(mlp.Apply(m, norm.Apply(m.At("mlp_norm"), x)))
	}
	return norm.Apply(m.At("final_norm"), x)
}

func (s *modernBERT) attention(m module, i int) layer.Attention {
	linear := layer.Linear{Biased: s.AttentionBias}
	a := layer.Attention{Names: layer.Projections{Joined: "attn.Wqkv", Out: "attn.Wo"}, In: linear, Out: linear, Heads: s.Heads, Features: s.Features}
	if s.Kinds == nil && s.GlobalEvery < 1 {
		m.Refuse("global_attn_every_n_layers", s.GlobalEvery)
	}
	if !s.Kinds.Slides(m, i, s.Layers, i%max(s.GlobalEvery, 1) != 0) {
		a.Rope = wholly(m, s.rope(s.Ropes.Full, true, s.GlobalBase, s.Positions))
		return a
	}
	reach := *cmp.Or(s.Reach, new(s.Span>>1))
	if reach < 0 {
		m.Refuse("local_attention", s.Span)
	}
	a.Rope, a.Window = wholly(m, s.rope(s.Ropes.Sliding, true, s.LocalBase, s.Positions)), min(reach, s.Positions)+1
	return a
}

func (s *modernBERT) pool(m module, x value) value {
	if s.Pooling == "mean" {
		return m.Texts.Mean(x)
	} else if s.Pooling != "cls" {
		m.Refuse("classifier_pooling", s.Pooling)
	}
	return m.Texts.First(x)
}
