package family

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

const globalLayer, localLayer = "full_attention", "sliding_attention"

type modernSettings struct {
	sizes
	Gate        string   `json:"hidden_activation"`
	NormEpsilon float64  `json:"norm_eps"`
	Window      int      `json:"local_attention"`
	Reach       *int     `json:"sliding_window"` // half of that, which overrides it
	GlobalEvery int      `json:"global_attn_every_n_layers"`
	Kinds       []string `json:"layer_types"`
	GlobalBase  float64  `json:"global_rope_theta"`
	LocalBase   float64  `json:"local_rope_theta"`
	Ropes       map[string]struct {
		Type string  `json:"rope_type"`
		Base float64 `json:"rope_theta"`
	} `json:"rope_parameters"`

	NormBias      bool   `json:"norm_bias"`
	AttentionBias bool   `json:"attention_bias"`
	InnerBias     bool   `json:"mlp_bias"`
	HeadBias      bool   `json:"classifier_bias"`
	DecoderBias   bool   `json:"decoder_bias"`
	Pooling       string `json:"classifier_pooling"`
	HeadGate      string `json:"classifier_activation"`
}

// modernBERT has rotary positions, gated layers, and attention that is local in most layers.
var modernBERT = family{
	prefix:  "model",
	ignored: []string{"position_embedding_type"},
	defaults: `{"vocab_size": 50368, "max_position_embeddings": 8192, "hidden_size": 768, "intermediate_size": 1152,
		"num_hidden_layers": 22, "num_attention_heads": 12, "hidden_activation": "gelu", "norm_eps": 1e-5,
		"local_attention": 128, "global_attn_every_n_layers": 3, "global_rope_theta": 160000, "local_rope_theta": 10000,
		"decoder_bias": true, "classifier_pooling": "cls", "classifier_activation": "gelu"}`,
	write: func(m *model) {
		var s modernSettings
		m.settings(&s)
		norm := func(name string, x value) value { return m.normIf(name, x, s.NormEpsilon, s.NormBias) }
		texts, _ := m.texts(false)
		const table = "embeddings.tok_embeddings"
		x := norm("embeddings.norm", m.embedding(table, texts.IDs, s.Vocabulary, s.Width))
		if m.Err() != nil { // The sizes can be trusted only now.
			return
		}

		positions := texts.Positions()
		rotations := map[string]build.Rotation{
			globalLayer: s.rotation(m, positions, globalLayer, s.GlobalBase),
			localLayer:  s.rotation(m, positions, localLayer, s.LocalBase),
		}
		windows := map[string]int{localLayer: min(s.reach(m), m.Positions) + 1}
		for i, name := range m.layers(s.Layers, "layers.%d.") {
			in, kind := x, s.kind(m, i)
			if i > 0 {
				in = norm(name+"attn_norm", x)
			}
			qkv, rotation := m.linearIf(name+"attn.Wqkv", in, 3*s.Width, s.AttentionBias).Chunks(3), rotations[kind]
			attention := build.TextAttention{Heads: s.Heads, Window: windows[kind]}
			mixed := attention.Apply(rotation.Apply(qkv[0], m.headSize(s.sizes)), rotation.Apply(qkv[1], m.headSize(s.sizes)), qkv[2], texts)
			x = x.Add(m.linearIf(name+"attn.Wo", mixed, s.Width, s.AttentionBias))
			inner := m.linearIf(name+"mlp.Wi", norm(name+"mlp_norm", x), 2*s.Inner, s.InnerBias).Chunks(2)
			x = x.Add(m.linearIf(name+"mlp.Wo", m.activate(s.Gate, inner[0]).Mul(inner[1]), s.Width, s.InnerBias))
		}

		head := func(x value) value {
			return norm("head.norm", m.activate(s.HeadGate, m.linearIf("head.dense", x, s.Width, s.HeadBias)))
		}
		m.top(norm("final_norm", x), textHeads{
			prepare: head,
			classify: func(x value) value {
				pool := map[string]func(value) value{"cls": texts.First, "mean": texts.Mean}[s.Pooling]
				if pool == nil {
					m.refuse(Unimplemented("classifier_pooling", s.Pooling))
					return x
				}
				return m.linear("classifier", head(pool(x)), m.LabelCount())
			},
			predict: func(x value) value {
				return m.words("decoder", table, head(x), s.Vocabulary, map[bool][]string{true: {"decoder"}}[s.DecoderBias]...)
			},
		})
	},
}

// reach returns how far from its query a key of a local layer may lie.
func (s *modernSettings) reach(m *model) int {
	key, value, reach := "local_attention", s.Window, s.Window/2
	if s.Reach != nil {
		key, value, reach = "sliding_window", *s.Reach, *s.Reach
	}
	if value < 0 && (slices.Contains(s.Kinds, localLayer) || s.Kinds == nil && s.GlobalEvery > 1) {
		m.refuse(Unimplemented(key, value))
	}
	return max(reach, 0)
}

func (s *modernSettings) kind(m *model, layer int) string {
	switch {
	case s.Kinds == nil && s.GlobalEvery > 0 && layer%s.GlobalEvery == 0:
	case s.Kinds == nil && s.GlobalEvery > 0:
		return localLayer
	case len(s.Kinds) == s.Layers && (s.Kinds[layer] == globalLayer || s.Kinds[layer] == localLayer):
		return s.Kinds[layer]
	default:
		m.refuse(Unimplemented("layer_types", s.Kinds))
	}
	return globalLayer
}

func (s *modernSettings) rotation(m *model, positions value, kind string, base float64) build.Rotation {
	if rope := s.Ropes[kind]; rope.Type != "" && rope.Type != "default" {
		m.refuse(Unimplemented("rope_type", rope.Type))
	}
	return m.Rotation(positions, rates(m.headSize(s.sizes), cmp.Or(s.Ropes[kind].Base, base)), 1)
}
