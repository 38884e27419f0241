package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var distilBERTFamily = family{
	prefixes: []string{"distilbert."},
	table:    wordTable, words: "vocab_projector",
	defaults: `{"vocab_size": 30522, "max_position_embeddings": 512, "dim": 768, "hidden_dim": 3072, "n_layers": 6, "n_heads": 12,
		"activation": "gelu"}`,
	settings: func() architecture { return &distilBERT{} },
}

// distilBERT is BERT without types of tokens, under other names.
type distilBERT struct {
	Vocabulary int              `json:"vocab_size"`
	Positions  int              `json:"max_position_embeddings"`
	Width      int              `json:"dim"`
	Inner      int              `json:"hidden_dim"`
	Layers     int              `json:"n_layers"`
	Heads      int              `json:"n_heads"`
	Activation layer.Activation `json:"activation"`
}

func (d *distilBERT) graphs() map[Name]tower {
	s := sizes{d.Vocabulary, d.Positions, d.Width, d.Inner, d.Layers, d.Heads, d.Activation, 1e-12}
	block := layer.PostNorm{
		Attention: s.attention(layer.Projections{Query: "attention.q_lin", Key: "attention.k_lin", Value: "attention.v_lin", Out: "attention.out_lin"}),
		MLP:       s.mlp("ffn.lin1", "ffn.lin2"),
		Norm:      s.norm(), AfterAttention: "sa_layer_norm", AfterMLP: "output_layer_norm",
	}
	trunk := func(m module) value {
		x := s.table(s.Vocabulary).Apply(m.At(wordTable), m.Tokens())
		x = x.Add(s.table(s.Positions).Apply(m.At("embeddings.position_embeddings"), m.Texts.Positions()))
		x = s.norm().Apply(m.At("embeddings.LayerNorm"), x)
		for _, m := range m.At("transformer.layer").Layers(s.Layers) {
			x = block.Apply(m, x)
		}
		return x
	}
	heads := encoderHeads(nil, map[Head]layer.Func{
		SequenceClassification: func(m module, x value) value {
			x = layer.Dense(s.Width).Apply(m.At("pre_classifier"), m.Texts.First(x)).ReLU()
			return layer.Classifier{}.Apply(m.At("classifier"), x)
		},
		MaskedLM: func(m module, x value) value {
			x = s.transform("vocab_transform", "vocab_layer_norm", s.Activation).Apply(m, x)
			return layer.Dense(s.Vocabulary).Apply(m.At("vocab_projector"), x)
		},
	})
	tags := heads[TokenClassification]
	heads[TokenClassification] = func(m module, x value) value {
		m.Without("pre_classifier.weight") // With it, the classifier is one of texts.
		return tags(m, x)
	}
	return map[Name]tower{Text: {trunk, heads, upTo(s.Positions)}}
}
