package family

import (
	"cmp"
	"math"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var gpt2Family = family{
	prefixes: []string{"transformer."},
	table:    "wte", words: "lm_head",
	ignored: []string{"is_decoder", "is_causal"},
	defaults: `{"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12, "is_causal": true,
		"activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "scale_attn_weights": true}`,
	settings: func() architecture { return &gpt2{} },
}

// gpt2 learns its positions, and stores the weights of its layers transposed.
type gpt2 struct {
	sizes
	caching
	OwnPositions  int              `json:"n_positions"`
	OwnWidth      int              `json:"n_embd"`
	OwnLayers     int              `json:"n_layer"`
	OwnHeads      int              `json:"n_head"`
	OwnInner      int              `json:"n_inner"`
	OwnActivation layer.Activation `json:"activation_function"`
	OwnEpsilon    float64          `json:"layer_norm_epsilon"`
	Scales        bool             `json:"scale_attn_weights"`
	ScalesByLayer bool             `json:"scale_attn_by_inverse_layer_idx"`
	Causal        bool             `json:"is_causal"`
	Window        int              `json:"sliding_window"`
	Pad           *int             `json:"pad_token_id"`
}

func (s *gpt2) graphs() map[Name]tower {
	// transformers lets the usual names of these four overrule GPT-2's own.
	s.Positions, s.Width = cmp.Or(s.Positions, s.OwnPositions), cmp.Or(s.Width, s.OwnWidth)
	s.Layers, s.Heads = cmp.Or(s.Layers, s.OwnLayers), cmp.Or(s.Heads, s.OwnHeads)
	s.Inner, s.Activation, s.Epsilon = cmp.Or(s.OwnInner, 4*s.Width), s.OwnActivation, s.OwnEpsilon

	heads := decoderHeads(s.Vocabulary, s.Pad)
	heads[TokenClassification] = layer.At("classifier", layer.Classifier{})
	return map[Name]tower{Text: {s.trunk, heads, upTo(s.Positions)}}
}

func (s *gpt2) trunk(m module) value {
	if !s.Causal {
		m.Refuse("is_causal", false)
	}
	window := 0
	if s.cached() {
		window = s.Window
	}
	linear := layer.Linear{Biased: true, Transposed: true}
	x := s.table(s.Vocabulary).Apply(m.At("wte"), m.Tokens())
	x = x.Add(s.table(s.Positions).Apply(m.At("wpe"), m.Texts.Positions()))
	for i, m := range m.At("h").Layers(s.Layers) {
		x = layer.PreNorm{
			Attention: layer.Attention{
				Names: layer.Projections{Joined: "attn.c_attn", Out: "attn.c_proj"}, In: linear, Out: linear,
				Heads: s.Heads, Scale: s.scale(i), Causal: true, AnswerWindow: window,
			},
			MLP:  layer.MLP{Up: "mlp.c_fc", Down: "mlp.c_proj", Linear: linear.To(s.Inner), Activation: s.Activation},
			Norm: s.norm(), BeforeAttention: "ln_1", BeforeMLP: "ln_2",
		}.Apply(m, x)
	}
	return s.norm().Apply(m.At("ln_f"), x)
}

func (s *gpt2) scale(i int) float64 {
	scale := 1.0
	if s.Scales {
		scale /= math.Sqrt(float64(s.Width) / float64(s.Heads))
	}
	if s.ScalesByLayer {
		scale /= float64(i + 1)
	}
	return scale
}
