package family

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// decoderFamily returns a family that is stored as Llama is.
func decoderFamily(defaults string, settings func() architecture) family {
	return family{
		prefixes: []string{"model.", "transformer."},
		table:    "embed_tokens", words: "lm_head",
		ignored: []string{"position_embedding_type", "rope_scaling", "is_decoder", "is_causal"},
		defaults: `{"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "hidden_act": "silu",
			"rms_norm_eps": 1e-6, "rope_theta": 10000, "tie_word_embeddings": false, ` + defaults + `}`,
		settings: settings,
	}
}

// decoder has the settings and the layers that Llama's descendants share.
type decoder struct {
	sizes
	KeyHeads      *int        `json:"num_key_value_heads"`
	Features      *int        `json:"head_dim"`
	NormEpsilon   float64     `json:"rms_norm_eps"`
	AttentionBias bool        `json:"attention_bias"`
	Window        *int        `json:"sliding_window"`
	Kinds         layer.Kinds `json:"layer_types"`
	Causal        *bool       `json:"is_causal"`
	Pad           *int        `json:"pad_token_id"`
}

func (s *decoder) rmsNorm() layer.RMSNorm { return layer.RMSNorm{Epsilon: s.NormEpsilon} }

func (s *decoder) gatedMLP() layer.GatedMLP {
	return layer.GatedMLP{Gate: "mlp.gate_proj", Up: "mlp.up_proj", Down: "mlp.down_proj", Linear: layer.Linear{Outputs: s.Inner}, Activation: s.Activation}
}

// attention has no biases, and sees the whole text.
func (s *decoder) attention(m module, rope *layer.Rope) layer.Attention {
	return s.partlyTurning(wholly(m, rope))
}

// partlyTurning is attention for a family whose rope may leave some of a head's features alone.
func (s *decoder) partlyTurning(rope *layer.Rope) layer.Attention {
	return layer.Attention{
		Names: layer.Projections{
			Query: "self_attn.q_proj", Key: "self_attn.k_proj", Value: "self_attn.v_proj", Out: "self_attn.o_proj",
			QueryNorm: "self_attn.q_norm", KeyNorm: "self_attn.k_norm",
		},
		Heads: s.Heads, KeyHeads: *cmp.Or(s.KeyHeads, &s.Heads), Features: *cmp.Or(s.Features, new(s.Width/max(s.Heads, 1))),
		Rope: rope, Causal: s.causal(),
	}
}

func (s *decoder) causal() bool { return s.Causal == nil || *s.Causal }

// window returns that of a layer, or 0 if it sees the whole text.
func (s *decoder) window(m module, i int, byRule bool) int {
	switch {
	case s.Window == nil || !s.Kinds.Slides(m, i, s.Layers, byRule):
		return 0
	case *s.Window < 1:
		m.Refuse("sliding_window", *s.Window)
	case !s.causal(): // transformers then counts the keys on each side.
		return min(*s.Window, m.MaxTokens) + 1
	}
	return *s.Window
}

// everyNth reports whether a layer ends a group of so many, which is a setting of the config.
func everyNth(m module, key string, n, layer int) bool {
	if n < 1 {
		m.Refuse(key, n)
		return false
	}
	return (layer+1)%n == 0
}

// tower returns Llama's stack of blocks, with a family's own layers in it.
func (s *decoder) tower(rope *layer.Rope, mlp layer.GatedMLP, attention func(m module, i int) layer.Attention) tower {
	trunk := func(m module) value {
		x := s.table(s.Vocabulary).Apply(m.At("embed_tokens"), m.Tokens())
		for i, m := range m.At("layers").Layers(s.Layers) {
			x = layer.PreNorm{
				Attention: attention(m, i), MLP: mlp,
				Norm: s.rmsNorm(), BeforeAttention: "input_layernorm", BeforeMLP: "post_attention_layernorm",
			}.Apply(m, x)
		}
		return s.rmsNorm().Apply(m.At("norm"), x)
	}
	return tower{trunk, decoderHeads(s.Vocabulary, s.Pad), stretched(s.Positions, rope)}
}
