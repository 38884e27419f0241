package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

const qwenDefaults = `"vocab_size": 151936, "intermediate_size": 22016, "max_position_embeddings": 32768,
	"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28`

var (
	qwen2Family = decoderFamily(qwenDefaults, func() architecture { return &qwen2{} })
	qwen3Family = decoderFamily(qwenDefaults+`, "head_dim": 128`, func() architecture { return &qwen3{} })
)

// qwen is Llama whose later layers may have a sliding window.
type qwen struct {
	decoder
	ropeSettings
	Windowed      bool `json:"use_sliding_window"`
	FirstWindowed int  `json:"max_window_layers"`
}

func (s *qwen) attention(m module, i int) layer.Attention {
	a := s.decoder.attention(m, s.rope(s.Positions))
	if s.Windowed {
		a.Window = s.window(m, i, i >= s.FirstWindowed)
	}
	return a
}

// qwen2 has biases in its queries, keys and values.
type qwen2 struct{ qwen }

func (s *qwen2) graphs() map[Name]tower {
	return map[Name]tower{Text: s.tower(s.rope(s.Positions), s.gatedMLP(), func(m module, i int) layer.Attention {
		a := s.attention(m, i)
		a.In.Biased = true
		return a
	})}
}

// qwen3 normalises each head of the queries and keys instead.
type qwen3 struct{ qwen }

func (s *qwen3) graphs() map[Name]tower {
	return map[Name]tower{Text: s.tower(s.rope(s.Positions), s.gatedMLP(), func(m module, i int) layer.Attention {
		a := s.attention(m, i)
		a.In.Biased, a.Out.Biased, a.HeadNorm = s.AttentionBias, s.AttentionBias, s.rmsNorm()
		return a
	})}
}
