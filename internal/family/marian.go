package family

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var marianFamily = encoderDecoderFamily(bartSizes+`, "vocab_size": 58101, "activation_function": "gelu", "share_encoder_decoder_embeddings": true`,
	func() architecture { return &marian{} })

// marian is the first transformer as its paper has it. Each language may have a vocabulary of its own.
type marian struct {
	bartStack
	TargetVocabulary int  `json:"decoder_vocab_size"`
	Shares           bool `json:"share_encoder_decoder_embeddings"`
}

func (s *marian) graphs() map[Name]tower {
	s.TargetVocabulary = cmp.Or(s.TargetVocabulary, s.Vocabulary)
	if s.Shares {
		s.TargetVocabulary = s.Vocabulary
	}
	return map[Name]tower{Text: {s.trunk, map[Head]layer.Func{CausalLM: biasedWords(s.TargetVocabulary)}, upTo(s.Positions)}}
}

func (s *marian) trunk(m module) value {
	return s.translation(m, s.embedding(s.Vocabulary), s.embedding(s.TargetVocabulary), m.Target)
}

func (s *marian) embedding(words int) layer.Func {
	return func(m module, ids value) value {
		var positions layer.Layer = layer.Sinusoids{Rows: s.Positions, Width: s.Width, Steps: s.Width / 2}
		if m.Has("embed_positions.weight") { // Older files have them.
			positions = layer.Embedding{Rows: s.Positions, Width: s.Width}
		}
		return s.embed(m, ids, words).Add(positions.Apply(m.At("embed_positions"), m.Texts.Positions()))
	}
}
