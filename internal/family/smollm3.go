package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var smolLM3Family = decoderFamily(`"vocab_size": 128256, "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36,
	"num_attention_heads": 16, "num_key_value_heads": 4, "max_position_embeddings": 32768, "rope_theta": 2e6,
	"no_rope_layer_interval": 4, "pad_token_id": 128004, "tie_word_embeddings": true`, func() architecture { return &smolLM3{} })

// smolLM3 is Llama in which some layers have no positions. Those may have a window.
type smolLM3 struct {
	decoder
	ropeSettings
	InnerBias  bool  `json:"mlp_bias"`
	Turns      []int `json:"no_rope_layers"` // Despite its name, 1 is a layer with a rope.
	PlainEvery int   `json:"no_rope_layer_interval"`
	Windowed   bool  `json:"use_sliding_window"`
}

func (s *smolLM3) graphs() map[Name]tower {
	rope, mlp := s.rope(s.Positions), s.gatedMLP()
	mlp.Linear.Biased = s.InnerBias
	return map[Name]tower{Text: s.tower(rope, mlp, func(m module, i int) layer.Attention {
		a := s.attention(m, rope)
		if !s.turns(m, i) {
			a.Rope = nil
		}
		a.In.Biased, a.Out.Biased = s.AttentionBias, s.AttentionBias
		a.Window = s.window(m, i, s.Windowed && a.Rope == nil)
		return a
	})}
}

func (s *smolLM3) turns(m module, i int) bool {
	switch {
	case s.Turns == nil:
		return !everyNth(m, "no_rope_layer_interval", s.PlainEvery, i)
	case i >= len(s.Turns):
		m.Refuse("no_rope_layers", s.Turns)
		return true
	}
	return s.Turns[i] != 0
}
