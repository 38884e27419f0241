package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var m2mFamily = encoderDecoderFamily(bartSizes+`, "vocab_size": 128112, "activation_function": "relu", "scale_embedding": true, "pad_token_id": 1`,
	func() architecture { return &m2m{bartStack: bartStack{normsFirst: true}} })

// m2m is M2M-100, and NLLB. It normalises first in each block, and numbers its sinusoids from after the padding's.
type m2m struct {
	bartStack
	Pad int `json:"pad_token_id"`
}

func (s *m2m) graphs() map[Name]tower {
	heads := map[Head]layer.Func{CausalLM: layer.At("lm_head", layer.Linear{Outputs: s.Vocabulary})}
	return map[Name]tower{Text: {s.trunk, heads, upTo(s.Positions)}}
}

func (s *m2m) trunk(m module) value { return s.translation(m, s.embedding, s.embedding, m.Target) }

func (s *m2m) embedding(m module, ids value) value {
	positions := layer.Sinusoids{Rows: s.Positions + s.Pad + 1, Width: s.Width, Steps: s.Width/2 - 1, Blank: &s.Pad}
	return s.embed(m, ids, s.Vocabulary).Add(positions.Apply(m.At("embed_positions"), m.Texts.PositionsAfter(s.Pad)))
}
