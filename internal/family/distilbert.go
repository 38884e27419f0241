package family

import "github.com/ndtorch/ndtorch/internal/compile/build"

var distilBERT = family{
	prefix: "distilbert",
	defaults: `{"vocab_size": 30522, "max_position_embeddings": 512, "dim": 768, "hidden_dim": 3072, "n_layers": 6, "n_heads": 12,
		"activation": "gelu"}`,
	write: func(m *model) {
		var c struct {
			Vocabulary int    `json:"vocab_size"`
			Width      int    `json:"dim"`
			Inner      int    `json:"hidden_dim"`
			Layers     int    `json:"n_layers"`
			Heads      int    `json:"n_heads"`
			Activation string `json:"activation"`
		}
		m.settings(&c)
		s := sizes{c.Vocabulary, c.Width, c.Inner, c.Layers, c.Heads, c.Activation, 1e-12}

		texts, _ := m.texts(false)
		x := m.embedding(wordTable, texts.IDs, s.Vocabulary, s.Width).
			Add(m.embedding("embeddings.position_embeddings", texts.Positions(), m.Positions, s.Width))
		x = m.norm("embeddings.LayerNorm", x, s.Epsilon)
		for _, name := range m.layers(s.Layers, "transformer.layer.%d.") {
			x = distilBERTLayer.apply(m, s, name, x, build.TextAttention{Heads: s.Heads}, texts)
		}
		m.top(x, textHeads{
			classify: func(x value) value {
				return m.linear("classifier", m.linear("pre_classifier", texts.First(x), s.Width).ReLU(), m.LabelCount())
			},
			predict: func(x value) value {
				x = m.norm("vocab_layer_norm", m.activate(s.Activation, m.linear("vocab_transform", x, s.Width)), s.Epsilon)
				return m.words("vocab_projector", wordTable, x, s.Vocabulary, "vocab_projector")
			},
		})
	},
}

var distilBERTLayer = postNormLayer{
	query: "attention.q_lin", key: "attention.k_lin", value: "attention.v_lin",
	out: "attention.out_lin", attentionNorm: "sa_layer_norm",
	up: "ffn.lin1", down: "ffn.lin2", norm: "output_layer_norm",
}
