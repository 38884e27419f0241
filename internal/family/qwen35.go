package family

import (
	"cmp"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var qwen35Family = func() family {
	f := decoderFamily(`"vocab_size": 248320, "intermediate_size": 12288, "num_attention_heads": 16, "num_key_value_heads": 4,
		"head_dim": 256, "max_position_embeddings": 32768, "partial_rotary_factor": 0.25, "full_attention_interval": 4,
		"linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
		"linear_num_key_heads": 16, "linear_num_value_heads": 32`, func() architecture { return &qwen35{} })
	// transformers saves the text model alone under the names that it has in the whole.
	f.prefixes = []string{"model."}
	f.renames = strings.NewReplacer("language_model.", "")
	return f
}()

// qwen35WholeFamily is the text model of a checkpoint that also reads images.
var qwen35WholeFamily = func() family {
	f := qwen35Family
	f.section = "text_config"
	return f
}()

// qwen35 has Gated DeltaNet in most layers, and in the others an attention with a gate. Its rope has sections for the time,
// height and width of an image, which in a text all have the token's position, and so make an ordinary rope.
type qwen35 struct {
	decoder
	ropeSettings
	FullEvery int `json:"full_attention_interval"`

	LinearHeads    int `json:"linear_num_value_heads"`
	LinearKeyHeads int `json:"linear_num_key_heads"`
	KeyFeatures    int `json:"linear_key_head_dim"`
	ValueFeatures  int `json:"linear_value_head_dim"`
	Taps           int `json:"linear_conv_kernel_dim"`
}

func (s *qwen35) graphs() map[Name]tower {
	s.Share = cmp.Or(s.Scaling.Share, s.Parameters.Share, s.Share) // The one outside them is only a default.
	return map[Name]tower{Text: {s.trunk, decoderHeads(s.Vocabulary, s.Pad), stretched(s.Positions, s.rope(s.Positions))}}
}

func (s *qwen35) norm() layer.RMSNorm { return layer.RMSNorm{Epsilon: s.NormEpsilon, Offset: 1} }

func (s *qwen35) trunk(m module) value {
	if s.Activation != "silu" && s.Activation != "swish" { // transformers would give it to only a part of the model.
		m.Refuse("hidden_act", s.Activation)
	}
	x := s.table(s.Vocabulary).Apply(m.At("embed_tokens"), m.Tokens())
	for i, m := range m.At("layers").Layers(s.Layers) {
		x = layer.PreNorm{
			Attention: s.mixer(m, i), MLP: s.gatedMLP(),
			Norm: s.norm(), BeforeAttention: "input_layernorm", BeforeMLP: "post_attention_layernorm",
		}.Apply(m, x)
	}
	return s.norm().Apply(m.At("norm"), x)
}

func (s *qwen35) mixer(m module, i int) layer.Layer {
	if s.Kinds.Is("linear_attention", m, i, s.Layers, s.Kinds == nil && !everyNth(m, "full_attention_interval", s.FullEvery, i)) {
		return layer.At("linear_attn", layer.DeltaNet{
			Heads: s.LinearHeads, KeyHeads: s.LinearKeyHeads, KeyFeatures: s.KeyFeatures, ValueFeatures: s.ValueFeatures,
			Taps: s.Taps, Norm: s.rmsNorm(),
		})
	}
	a := s.partlyTurning(s.rope(s.Positions))
	a.In.Biased, a.Out.Biased, a.HeadNorm, a.Gated = s.AttentionBias, s.AttentionBias, s.norm(), true
	return a
}
