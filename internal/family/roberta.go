package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var robertaFamily = family{
	prefixes: []string{"roberta."},
	table:    wordTable, words: "lm_head.decoder",
	biases:   [2]string{"lm_head.decoder.bias", "lm_head.bias"},
	defaults: `{"vocab_size": 50265, "max_position_embeddings": 512, "type_vocab_size": 2, "pad_token_id": 1, ` + baseSizes + `}`,
	settings: func() architecture { return &roberta{} },
}

// roberta is BERT with other positions and heads. XLM-R and CamemBERT differ from it only in their tokenizers.
type roberta struct {
	bert
	Pad int `json:"pad_token_id"`
}

func (s *roberta) graphs() map[Name]tower {
	trunk := func(m module) value {
		ids := m.Tokens()
		return s.encode(m, s.embed(m, ids, m.Texts.PositionsAfter(s.Pad), s.Width))
	}
	return map[Name]tower{Text: {trunk, s.robertaHeads(), upTo(s.Positions - s.Pad - 1)}}
}

func (s *sizes) robertaHeads() map[Head]layer.Func {
	return encoderHeads(nil, map[Head]layer.Func{
		Bare: pooler,
		SequenceClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier.out_proj"), layer.Pooler{}.Apply(m.At("classifier.dense"), x))
		},
		MaskedLM: func(m module, x value) value {
			x = s.transform("dense", "layer_norm", "gelu").Apply(m.At("lm_head"), x)
			return layer.Dense(s.Vocabulary).Apply(m.At("lm_head.decoder"), x)
		},
	})
}
