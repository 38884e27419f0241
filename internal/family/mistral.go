package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var mistralFamily = decoderFamily(`"vocab_size": 32000, "intermediate_size": 14336, "max_position_embeddings": 131072,
	"num_key_value_heads": 8, "sliding_window": 4096`, func() architecture { return &mistral{} })

// mistral is Llama with a sliding window, and no biases.
type mistral struct {
	decoder
	ropeSettings
}

func (s *mistral) graphs() map[Name]tower {
	rope := s.rope(s.Positions)
	return map[Name]tower{Text: s.tower(rope, s.gatedMLP(), func(m module, i int) layer.Attention {
		a := s.attention(m, rope)
		a.Window = s.window(m, i, true)
		return a
	})}
}
