package family

import (
	"math"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var gemma3Family = family{
	prefixes: []string{"model.", "language_model.", "model."},
	table:    "embed_tokens", words: "lm_head",
	ignored: []string{"rope_scaling", "is_decoder", "is_causal"},
	defaults: `{"vocab_size": 262208, "max_position_embeddings": 131072, "hidden_size": 2304, "intermediate_size": 9216,
		"num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "pad_token_id": 0,
		"hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "query_pre_attn_scalar": 256,
		"sliding_window": 4096, "sliding_window_pattern": 6, "rope_theta": 1e6, "rope_local_base_freq": 1e4}`,
	settings: func() architecture { return &gemma3{} },
}

// gemma3WholeFamily is the text model of a checkpoint that also reads images.
var gemma3WholeFamily = func() family {
	f := gemma3Family
	f.section, f.settings = "text_config", func() architecture { return &gemma3Whole{} }
	// An adapter may spell the images' layers otherwise than its base does.
	f.renames = strings.NewReplacer("vision_tower.vision_model.", "vision_tower.")
	return f
}()

type gemma3Whole struct{ gemma3 }

func (s *gemma3Whole) graphs() map[Name]tower {
	s.LogitCap = 0 // transformers leaves it out of this class.
	return s.gemma3.graphs()
}

// gemma3 normalises before and after each part, and most of its layers see only a window. EmbeddingGemma is the
// same, but sees both ways. transformers reads attn_logit_softcapping and never applies it.
type gemma3 struct {
	decoder
	ropesByKind
	Gate       layer.Activation `json:"hidden_activation"`
	Scalar     float64          `json:"query_pre_attn_scalar"`
	FullEvery  int              `json:"sliding_window_pattern"`
	GlobalBase float64          `json:"rope_theta"`
	LocalBase  float64          `json:"rope_local_base_freq"`
	LogitCap   float64          `json:"final_logit_softcapping"`
	BothWays   bool             `json:"use_bidirectional_attention"`
}

func (s *gemma3) graphs() map[Name]tower {
	heads := decoderHeads(s.Vocabulary, s.Pad)
	words := heads[CausalLM]
	heads[CausalLM] = func(m module, x value) value { return layer.SoftCap(words(m, x), s.LogitCap) }
	return map[Name]tower{Text: {s.trunk, heads, stretched(s.Positions, s.globalRope())}}
}

func (s *gemma3) globalRope() *layer.Rope {
	return s.rope(s.Ropes.Full, true, s.GlobalBase, s.Positions)
}

func (s *gemma3) norm() layer.RMSNorm { return layer.RMSNorm{Epsilon: s.NormEpsilon, Offset: 1} }

func (s *gemma3) trunk(m module) value {
	norm, mlp := s.norm(), s.gatedMLP()
	mlp.Activation = s.Gate
	x := s.table(s.Vocabulary).Apply(m.At("embed_tokens"), m.Tokens()).Scale(math.Sqrt(float64(s.Width)))
	for i, m := range m.At("layers").Layers(s.Layers) {
		mixed := s.attention(m, i).Apply(m, norm.Apply(m.At("input_layernorm"), x))
		x = x.Add(norm.Apply(m.At("post_attention_layernorm"), mixed))
		changed := mlp.Apply(m, norm.Apply(m.At("pre_feedforward_layernorm"), x))
		x = x.Add(norm.Apply(m.At("post_feedforward_layernorm"), changed))
	}
	return norm.Apply(m.At("norm"), x)
}

func (s *gemma3) attention(m module, i int) layer.Attention {
	if !s.causal() {
		m.Refuse("is_causal", false)
	}
	rope, window := s.globalRope(), 0
	if slides := (i+1)%max(s.FullEvery, 1) != 0; s.Kinds.Slides(m, i, s.Layers, slides) {
		rope, window = s.rope(s.Ropes.Sliding, false, s.LocalBase, s.Positions), s.window(m, i, slides)
	}
	if s.BothWays && window > 0 { // The config then counts both sides.
		window = window/2 + 1
	}
	a := s.decoder.attention(m, rope)
	a.In.Biased, a.Out.Biased, a.HeadNorm = s.AttentionBias, s.AttentionBias, s.norm()
	a.Scale, a.Window, a.Causal = 1/math.Sqrt(s.Scalar), window, !s.BothWays
	return a
}
