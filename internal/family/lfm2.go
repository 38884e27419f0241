package family

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var lfm2Family = func() family {
	f := decoderFamily(`"vocab_size": 65536, "hidden_size": 2560, "intermediate_size": 12288, "num_key_value_heads": 8,
		"max_position_embeddings": 128000, "norm_eps": 1e-5, "rope_theta": 1e6, "pad_token_id": 0, "tie_word_embeddings": true,
		"conv_L_cache": 3, "block_auto_adjust_ff_dim": true, "block_ffn_dim_multiplier": 1, "block_multiple_of": 256`,
		func() architecture { return &lfm2{} })
	f.oldTying = "tie_embedding"
	return f
}()

// lfm2 has a short convolution in most layers, and in the others Qwen3's attention.
type lfm2 struct {
	decoder
	ropeSettings
	OwnEpsilon float64 `json:"norm_eps"`
	Taps       int     `json:"conv_L_cache"`
	ConvBias   bool    `json:"conv_bias"`
	Attending  []int   `json:"full_attn_idxs"` // for a config with no layer_types; nil is every layer

	OwnInner int      `json:"block_ff_dim"`
	Adjusts  bool     `json:"block_auto_adjust_ff_dim"`
	Widening *float64 `json:"block_ffn_dim_multiplier"`
	Multiple int      `json:"block_multiple_of"`
}

func (s *lfm2) graphs() map[Name]tower {
	s.NormEpsilon = s.OwnEpsilon
	return map[Name]tower{Text: {s.trunk, decoderHeads(s.Vocabulary, s.Pad), stretched(s.Positions, s.rope(s.Positions))}}
}

func (s *lfm2) trunk(m module) value {
	mlp := layer.GatedMLP{Gate: "w1", Up: "w3", Down: "w2", Linear: layer.Linear{Outputs: s.inner()}, Activation: "silu"}
	x := s.table(s.Vocabulary).Apply(m.At("embed_tokens"), m.Tokens())
	for i, m := range m.At("layers").Layers(s.Layers) {
		x = layer.PreNorm{
			Attention: s.mixer(m, i), MLP: layer.At("feed_forward", mlp),
			Norm: s.rmsNorm(), BeforeAttention: "operator_norm", BeforeMLP: "ffn_norm",
		}.Apply(m, x)
	}
	return s.rmsNorm().Apply(m.At("embedding_norm"), x)
}

func (s *lfm2) mixer(m module, i int) layer.Layer {
	if s.Kinds.Is("conv", m, i, s.Layers, s.Attending != nil && !slices.Contains(s.Attending, i)) {
		return layer.At("conv", layer.ShortConv{Taps: s.Taps, Biased: s.ConvBias})
	}
	a := s.attention(m, s.rope(s.Positions))
	a.Names.Out, a.Names.QueryNorm, a.Names.KeyNorm = "self_attn.out_proj", "self_attn.q_layernorm", "self_attn.k_layernorm"
	a.HeadNorm = s.rmsNorm()
	return a
}

// inner returns the width of the MLPs. A config may give that of an MLP with no gate and as many weights.
func (s *lfm2) inner() int {
	width := cmp.Or(s.OwnInner, s.Inner)
	if !s.Adjusts {
		return width
	}
	width = 2 * width / 3
	if s.Widening == nil {
		return width
	}
	multiple := max(s.Multiple, 1)
	return (int(*s.Widening*float64(width)) + multiple - 1) / multiple * multiple
}
