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
		return s.encode(m, s.embed(m, ids, m.Texts.Positions(), s.Width))
	}
	return map[Name]tower{Text: {trunk, s.heads(), upTo(s.Positions)}}
}

func (s *bert) heads() map[Head]layer.Func {
	return encoderHeads(nil, map[Head]layer.Func{
		Bare: pooler,
		SequenceClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier"), layer.Pooler{}.Apply(m.At("pooler.dense"), x))
		},
		MaskedLM: s.guessWords(s.Width),
	})
}

// guessWords returns the head for masked words, whose embeddings have some width.
func (s *bert) guessWords(width int) layer.Func {
	transform := s.transform("dense", "LayerNorm", s.Activation)
	transform.Linear.Outputs = width
	return func(m module, x value) value {
		return layer.Dense(s.Vocabulary).Apply(m.At("cls.predictions.decoder"), transform.Apply(m.At("cls.predictions.transform"), x))
	}
}

func (s *bert) embed(m module, ids, positions value, width int) value {
	x := layer.Embedding{Rows: s.Vocabulary, Width: width}.Apply(m.At(wordTable), ids).
		Add(layer.Embedding{Rows: s.Types, Width: width}.Apply(m.At("embeddings.token_type_embeddings"), m.TokenTypes())).
		Add(layer.Embedding{Rows: s.Positions, Width: width}.Apply(m.At("embeddings.position_embeddings"), positions))
	return s.norm().Apply(m.At("embeddings.LayerNorm"), x)
}

func (s *bert) encode(m module, x value) value {
	block := s.block(s.attention(layer.Projections{
		Query: "attention.self.query", Key: "attention.self.key", Value: "attention.self.value", Out: "attention.output.dense",
	}))
	for _, m := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return x
}

func (s *bert) block(attention layer.Layer) layer.PostNorm {
	return layer.PostNorm{
		Attention: attention, MLP: s.mlp("intermediate.dense", "output.dense"),
		Norm: s.norm(), AfterAttention: "attention.output.LayerNorm", AfterMLP: "output.LayerNorm",
	}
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
