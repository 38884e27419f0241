package family

import (
	"cmp"
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

type gpt2Settings struct {
	sizes
	Positions     int     `json:"n_positions"`
	OwnWidth      int     `json:"n_embd"`
	OwnLayers     int     `json:"n_layer"`
	OwnHeads      int     `json:"n_head"`
	OwnInner      int     `json:"n_inner"`
	Gate          string  `json:"activation_function"`
	NormEpsilon   float64 `json:"layer_norm_epsilon"`
	Scales        bool    `json:"scale_attn_weights"`
	ScalesByLayer bool    `json:"scale_attn_by_inverse_layer_idx"`
}

// readGPT2 lets the usual names of the sizes overrule GPT-2's own, as transformers does.
func readGPT2(c *Config) (s gpt2Settings, err error) {
	err = c.Decode(&s)
	s.Width, s.Layers, s.Heads = cmp.Or(s.Width, s.OwnWidth), cmp.Or(s.Layers, s.OwnLayers), cmp.Or(s.Heads, s.OwnHeads)
	s.Positions, s.Inner = cmp.Or(c.Positions, s.Positions), cmp.Or(s.OwnInner, 4*s.Width)
	return s, err
}

// gpt2 learns its positions, and stores the weights of its layers transposed.
var gpt2 = family{
	prefix: "transformer",
	defaults: `{"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12,
		"activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "scale_attn_weights": true}`,
	maxTokens: func(c *Config) int { s, _ := readGPT2(c); return s.Positions },
	decoder: func(c *Config) Decoder {
		s, _ := readGPT2(c)
		return Decoder{s.Vocabulary, s.Layers, s.Heads, s.Width / max(s.Heads, 1), 0}
	},
	write: func(m *model) {
		s, err := readGPT2(m.Config)
		m.refuse(err)
		linear := func(name string, x value, outputs int) value {
			return build.Linear{Weight: m.Weight(name+".weight", width(x), outputs).Transpose(0, 1), Bias: m.Weight(name+".bias", outputs)}.Apply(x)
		}
		texts, _ := m.texts(false)
		x := m.embedding("wte", texts.IDs, s.Vocabulary, s.Width).Add(m.embedding("wpe", texts.Positions(), s.Positions, s.Width))
		for i, name := range m.layers(s.Layers, "h.%d.") {
			qkv := linear(name+"attn.c_attn", m.norm(name+"ln_1", x, s.NormEpsilon), 3*s.Width).Chunks(3)
			if !s.Scales {
				qkv[0] = qkv[0].Scale(math.Sqrt(float64(m.headSize(s.sizes))))
			}
			if s.ScalesByLayer {
				qkv[0] = qkv[0].Scale(1 / float64(i+1))
			}
			x = x.Add(linear(name+"attn.c_proj", build.TextAttention{Heads: s.Heads, Causal: true, Pages: m.pages(0), Layer: i}.Apply(qkv[0], qkv[1], qkv[2], texts), s.Width))
			inner := m.activate(s.Gate, linear(name+"mlp.c_fc", m.norm(name+"ln_2", x, s.NormEpsilon), s.Inner))
			x = x.Add(linear(name+"mlp.c_proj", inner, s.Width))
		}
		m.decoderTop(x, func(x value) value { return m.norm("ln_f", x, s.NormEpsilon) }, "wte", s.Vocabulary)
	},
}
