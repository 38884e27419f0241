package family

import "github.com/ndtorch/ndtorch/internal/compile/build"

const wordTable = "embeddings.word_embeddings"

var bert = family{
	prefix:   "bert",
	defaults: `{"vocab_size": 30522, "max_position_embeddings": 512, "type_vocab_size": 2, ` + baseSizes + `}`,
	write: func(m *model) {
		texts, types := m.texts(true)
		x, s := encodeBERT(m, texts, types, texts.Positions())
		pooler := m.pooler("pooler.dense", texts)
		m.top(x, textHeads{
			pooled:   pooler,
			classify: func(x value) value { return m.linear("classifier", pooler(x), m.LabelCount()) },
			predict: func(x value) value {
				const head = "cls.predictions"
				x = m.activate(s.Activation, m.linear(head+".transform.dense", x, s.Width))
				x = m.norm(head+".transform.LayerNorm", x, s.Epsilon)
				return m.words(head+".decoder", wordTable, x, s.Vocabulary, head+".decoder", head)
			},
		})
	},
}

var bertLayer = postNormLayer{
	query: "attention.self.query", key: "attention.self.key", value: "attention.self.value",
	out: "attention.output.dense", attentionNorm: "attention.output.LayerNorm",
	up: "intermediate.dense", down: "output.dense", norm: "output.LayerNorm",
}

func encodeBERT(m *model, texts build.Texts, types, positions value) (value, sizes) {
	var s struct {
		sizes
		Types int `json:"type_vocab_size"`
	}
	m.settings(&s)
	x := m.embedding(wordTable, texts.IDs, s.Vocabulary, s.Width).
		Add(m.embedding("embeddings.token_type_embeddings", types, s.Types, s.Width)).
		Add(m.embedding("embeddings.position_embeddings", positions, m.Positions, s.Width))
	x = m.norm("embeddings.LayerNorm", x, s.Epsilon)
	for _, name := range m.layers(s.Layers, "encoder.layer.%d.") {
		x = bertLayer.apply(m, s.sizes, name, x, build.TextAttention{Heads: s.Heads}, texts)
	}
	return x, s.sizes
}
