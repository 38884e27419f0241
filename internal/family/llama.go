package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var llamaFamily = decoderFamily(`"vocab_size": 32000, "intermediate_size": 11008, "max_position_embeddings": 2048`,
	func() architecture { return &llama{} })

// llama has rotary positions, gated layers, and heads that share their keys.
type llama struct {
	decoder
	ropeSettings
	caching
	InnerBias bool `json:"mlp_bias"`
}

func (s *llama) graphs() map[Name]tower {
	rope, mlp := s.rope(s.Positions), s.gatedMLP()
	mlp.Linear.Biased = s.InnerBias
	return map[Name]tower{Text: s.tower(rope, mlp, func(m module, i int) layer.Attention {
		a := s.attention(m, rope)
		a.In.Biased, a.Out.Biased = s.AttentionBias, s.AttentionBias
		if m.Form == layer.Step && s.cached() {
			a.AnswerWindow = s.window(m, i, true)
		}
		return a
	})}
}
