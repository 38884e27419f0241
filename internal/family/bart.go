package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

const bartDefaults = bartSizes + `, "vocab_size": 50265, "activation_function": "gelu", "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2`

var (
	bartFamily  = encoderDecoderFamily(bartDefaults, func() architecture { return &bart{} })
	mbartFamily = encoderDecoderFamily(bartDefaults, func() architecture { return &bart{bartStack: bartStack{normsFirst: true}} })
)

// bartOffset is how many rows come before a text's first position.
const bartOffset = 2

// bart learns its positions, and normalises its embeddings. mBART also normalises first in each block.
type bart struct {
	bartStack
	Pad   int `json:"pad_token_id"`
	End   int `json:"eos_token_id"`
	Start int `json:"decoder_start_token_id"`
}

func (s *bart) graphs() map[Name]tower {
	heads := map[Head]layer.Func{
		CausalLM: biasedWords(s.Vocabulary), SequenceClassification: s.classify, QuestionAnswering: layer.At("qa_outputs", layer.Dense(2)),
	}
	return map[Name]tower{Text: {s.trunk, heads, upTo(s.Positions)}}
}

// trunk has the decoder read the source again, unless it generates.
func (s *bart) trunk(m module) value {
	return s.translation(m, s.embedding, s.embedding, func() value {
		switch {
		case m.Generates:
			return m.Target()
		case s.normsFirst: // mBART begins with the code of the language, which ends the source.
			return m.Shifted(m.Texts.LastUnpadded(s.Pad, m.Texts.IDs))
		}
		return m.Shifted(m.Texts.Each(s.Start))
	})
}

func (s *bart) embedding(m module, ids value) value {
	positions := layer.Embedding{Rows: s.Positions + bartOffset, Width: s.Width}.Apply(m.At("embed_positions"), m.Texts.PositionsFrom(bartOffset))
	return bartNorm.Apply(m.At("layernorm_embedding"), s.embed(m, ids, s.Vocabulary).Add(positions))
}

// classify reads the place of each text's last end token.
func (s *bart) classify(m module, x value) value {
	x = layer.Dense(s.Width).Apply(m.At("classification_head.dense"), m.Texts.LastOf(s.End, x)).Tanh()
	return layer.Classifier{}.Apply(m.At("classification_head.out_proj"), x)
}
