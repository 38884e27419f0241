package family

import "github.com/ndtorch/ndtorch/internal/compile/build"

// roberta is BERT with other positions and heads. XLM-R and CamemBERT differ from it only in their tokenizers.
var roberta = family{
	prefix:    "roberta",
	defaults:  `{"vocab_size": 50265, "max_position_embeddings": 512, "type_vocab_size": 2, "pad_token_id": 1, ` + baseSizes + `}`,
	maxTokens: func(c *Config) int { return c.Positions - c.PadID - 1 },
	write: func(m *model) {
		texts, types := m.texts(true)
		x, s := encodeBERT(m, texts, types, texts.PositionsAfter(m.PadID))
		m.top(x, robertaHeads(m, s, texts))
	},
}

func robertaHeads(m *model, s sizes, texts build.Texts) textHeads {
	return textHeads{
		pooled: m.pooler("pooler.dense", texts),
		classify: func(x value) value {
			return m.linear("classifier.out_proj", m.pooler("classifier.dense", texts)(x), m.LabelCount())
		},
		predict: func(x value) value {
			x = m.norm("lm_head.layer_norm", m.linear("lm_head.dense", x, s.Width).GELU(), s.Epsilon)
			return m.words("lm_head.decoder", wordTable, x, s.Vocabulary, "lm_head.decoder", "lm_head")
		},
	}
}
