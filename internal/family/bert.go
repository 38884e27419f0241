package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

const wordTable = "embeddings.word_embeddings"

var bertFamily = family{
	prefixes: []string{"bert."},
	table:    wordTable, words: "cls.predictions.decoder",
	biases:   [2]string{"cls.predictions.decoder.bias", "cls.predictions.bias"},
	defaults: `{"vocab_size": 30522, "max_position_embeddings": 512, "type_vocab_size": 2, ` + baseSizes + `}`,
	settings: func() architecture { return &bert{} },
}

// bert learns its positions, and normalises after each sum.
type bert struct {
	sizes
	Types int `json:"type_vocab_size"`
}

func (s *bert) graphs() map[Name]tower {
	trunk := func(m module) value {
		ids := m.Tokens()
		return s.encode(m, ids, m.Texts.Positions())
	}
	return map[Name]tower{Text: {trunk, encoderHeads(nil, map[Head]layer.Func{
		Bare: pooler,
		SequenceClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier"), layer.Pooler{}.Apply(m.At("pooler.dense"), x))
		},
		MaskedLM: func(m module, x value) value {
			x = s.transform("dense", "LayerNorm", s.Activation).Apply(m.At("cls.predictions.transform"), x)
			return layer.Dense(s.Vocabulary).Apply(m.At("cls.predictions.decoder"), x)
		},
	}), upTo(s.Positions)}}
}

func (s *bert) encode(m module, ids, positions value) value {
	x := s.table(s.Vocabulary).Apply(m.At(wordTable), ids).
		Add(s.table(s.Types).Apply(m.At("embeddings.token_type_embeddings"), m.TokenTypes())).
		Add(s.table(s.Positions).Apply(m.At("embeddings.position_embeddings"), positions))
	x = s.norm().Apply(m.At("embeddings.LayerNorm"), x)
	block := layer.PostNorm{
		Attention: s.attention(layer.Projections{
			Query: "attention.self.query", Key: "attention.self.key", Value: "attention.self.value", Out: "attention.output.dense",
		}),
		MLP:  s.mlp("intermediate.dense", "output.dense"),
		Norm: s.norm(), AfterAttention: "attention.output.LayerNorm", AfterMLP: "output.LayerNorm",
	}
	for _, m := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return x
}

// BERT's layers, which other families have under other names.

func (s *sizes) norm() layer.LayerNorm { return layer.LayerNorm{Epsilon: s.Epsilon} }

func (s *sizes) attention(names layer.Projections) layer.Attention {
	return layer.Attention{Names: names, In: layer.Linear{Biased: true}, Out: layer.Linear{Biased: true}, Heads: s.Heads}
}

func (s *sizes) mlp(up, down string) layer.MLP {
	return layer.MLP{Up: up, Down: down, Linear: layer.Dense(s.Inner), Activation: s.Activation}
}

func (s *sizes) transform(dense, normed string, activation layer.Activation) layer.Transform {
	return layer.Transform{Dense: dense, Normed: normed, Linear: layer.Linear{Biased: true}, Activation: activation, Norm: s.norm()}
}
