package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var electraFamily = family{
	prefixes: []string{"electra."},
	table:    wordTable, words: "generator_lm_head",
	defaults: `{"vocab_size": 30522, "max_position_embeddings": 512, "type_vocab_size": 2, "embedding_size": 128, "hidden_size": 256,
		"intermediate_size": 1024, "num_hidden_layers": 12, "num_attention_heads": 4, "hidden_act": "gelu", "layer_norm_eps": 1e-12}`,
	settings: func() architecture { return &electra{} },
}

// electra is BERT with narrower embeddings. Its generator guesses masked words, and its discriminator finds the guesses.
type electra struct {
	bert
	Narrow int `json:"embedding_size"`
}

func (s *electra) graphs() map[Name]tower {
	return map[Name]tower{Text: {trunk: s.trunk, Limits: upTo(s.Positions), heads: encoderHeads(nil, map[Head]layer.Func{
		SequenceClassification: func(m module, x value) value {
			x = layer.Dense(s.Width).Apply(m.At("classifier.dense"), m.Texts.First(x)).GELU()
			return layer.Classifier{}.Apply(m.At("classifier.out_proj"), x)
		},
		MaskedLM: func(m module, x value) value {
			transform := s.transform("dense", "LayerNorm", "gelu")
			transform.Linear.Outputs = s.Narrow
			return layer.Dense(s.Vocabulary).Apply(m.At("generator_lm_head"), transform.Apply(m.At("generator_predictions"), x))
		},
		Discriminator: func(m module, x value) value {
			x = s.Activation.Apply(m, layer.Dense(s.Width).Apply(m.At("discriminator_predictions.dense"), x))
			return layer.Dense(1).Apply(m.At("discriminator_predictions.dense_prediction"), x).Select(1, 0)
		},
	})}}
}

func (s *electra) trunk(m module) value {
	ids := m.Tokens()
	x := s.embed(m, ids, m.Texts.Positions(), s.Narrow)
	if s.Narrow != s.Width {
		x = layer.Dense(s.Width).Apply(m.At("embeddings_project"), x)
	}
	return s.encode(m, x)
}
