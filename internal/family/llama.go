package family

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

// llama has rotary positions, gated layers, and heads that share their keys.
var llama = llamaLike(`"vocab_size": 32000, "intermediate_size": 11008, "max_position_embeddings": 2048`,
	func(s *llamaSettings) llamaTraits {
		return llamaTraits{queryBias: s.AttentionBias, outBias: s.AttentionBias, innerBias: s.InnerBias}
	})

type llamaSettings struct {
	sizes
	ropeSettings
	windowSettings
	KeyHeads      *int    `json:"num_key_value_heads"`
	HeadSize      *int    `json:"head_dim"`
	NormEpsilon   float64 `json:"rms_norm_eps"`
	AttentionBias bool    `json:"attention_bias"`
	InnerBias     bool    `json:"mlp_bias"`
}

// llamaTraits are what the families that descend from Llama change in it.
type llamaTraits struct {
	queryBias          bool // and that of the keys and values
	outBias, innerBias bool
	normsHeads         bool // those of the queries and keys
	windowed           bool
	firstWindowed      int // the first layer with a window, unless the config lists them
}

func llamaLike(defaults string, traits func(*llamaSettings) llamaTraits) family {
	settings := func(c *Config) (s llamaSettings) {
		_ = c.Decode(&s) // Writing the graph reports this.
		return s
	}
	return family{
		prefix:  "model",
		ignored: []string{"position_embedding_type", "rope_scaling"},
		defaults: `{"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "hidden_act": "silu",
			"rms_norm_eps": 1e-6, "rope_theta": 10000, "tie_word_embeddings": false, ` + defaults + `}`,
		maxTokens: func(c *Config) int { s := settings(c); return s.rope(c).reach(c.Positions) },
		decoder:   func(c *Config) Decoder { s := settings(c); return s.decoder() },
		write: func(m *model) {
			var s llamaSettings
			m.settings(&s)
			s.write(m, traits(&s))
		},
	}
}

func (s *llamaSettings) decoder() Decoder {
	return Decoder{s.Vocabulary, s.Layers, *cmp.Or(s.KeyHeads, &s.Heads), *cmp.Or(s.HeadSize, new(s.Width/max(s.Heads, 1))), *cmp.Or(s.Window, new(0))}
}

func (s *llamaSettings) write(m *model, t llamaTraits) {
	const table = "embed_tokens"
	d := s.decoder()
	texts, _ := m.texts(false)
	x := m.embedding(table, texts.IDs, s.Vocabulary, s.Width)
	if m.Weight("layers.0.self_attn.q_proj.weight", s.Heads*d.Features, s.Width); s.Heads < 1 || d.Features < 2 || d.Features > 1<<16 || d.Features%2 != 0 {
		m.Fail("there cannot be %d heads of %d features", s.Heads, d.Features)
	}
	if m.Err() != nil { // The sizes can be trusted only now.
		return
	}

	rotation := s.rope(m.Config).rotation(m, texts.Positions(), d.Features)
	for i, name := range m.layers(s.Layers, "layers.%d.") {
		in := m.rmsNorm(name+"input_layernorm", x, s.NormEpsilon)
		q := m.linearIf(name+"self_attn.q_proj", in, s.Heads*d.Features, t.queryBias)
		k := m.linearIf(name+"self_attn.k_proj", in, d.KeyHeads*d.Features, t.queryBias)
		v := m.linearIf(name+"self_attn.v_proj", in, d.KeyHeads*d.Features, t.queryBias)
		if t.normsHeads {
			q = m.rmsNorm(name+"self_attn.q_norm", q.Reshape(-1, s.Heads, d.Features), s.NormEpsilon).Flatten(1)
			k = m.rmsNorm(name+"self_attn.k_norm", k.Reshape(-1, d.KeyHeads, d.Features), s.NormEpsilon).Flatten(1)
		}
		window := s.window(m, t, i, s.Layers)
		attention := build.TextAttention{Heads: s.Heads, Causal: true, Window: window, Pages: m.pages(window), Layer: i}
		x = x.Add(m.linearIf(name+"self_attn.o_proj", attention.Apply(rotation.Apply(q, d.Features), rotation.Apply(k, d.Features), v, texts), s.Width, t.outBias))

		in = m.rmsNorm(name+"post_attention_layernorm", x, s.NormEpsilon)
		gate := m.linearIf(name+"mlp.gate_proj", in, s.Inner, t.innerBias)
		up := m.linearIf(name+"mlp.up_proj", in, s.Inner, t.innerBias)
		x = x.Add(m.linearIf(name+"mlp.down_proj", m.activate(s.Activation, gate).Mul(up), s.Width, t.innerBias))
	}
	m.decoderTop(x, func(x value) value { return m.rmsNorm("norm", x, s.NormEpsilon) }, table, s.Vocabulary)
}
