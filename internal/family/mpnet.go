package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

// transformers fixes these, whatever the config says.
const mpnetPad, mpnetBuckets, mpnetReach = 1, 32, 128

var mpnetFamily = family{
	prefixes: []string{"mpnet."},
	table:    wordTable, words: robertaFamily.words,
	biases:   robertaFamily.biases,
	defaults: `{"vocab_size": 30527, "max_position_embeddings": 512, "relative_attention_num_buckets": 32, ` + baseSizes + `}`,
	settings: func() architecture { return &mpnet{} },
}

// mpnet is RoBERTa with a learned score for the distance between two tokens.
type mpnet struct {
	sizes
	Buckets int `json:"relative_attention_num_buckets"`
}

func (s *mpnet) graphs() map[Name]tower {
	return map[Name]tower{Text: {s.trunk, s.robertaHeads(), upTo(s.Positions - mpnetPad - 1)}}
}

func (s *mpnet) trunk(m module) value {
	x := s.table(s.Vocabulary).Apply(m.At(wordTable), m.Tokens())
	x = x.Add(s.table(s.Positions).Apply(m.At("embeddings.position_embeddings"), m.Texts.PositionsAfter(mpnetPad)))
	x = s.norm().Apply(m.At("embeddings.LayerNorm"), x)

	attention := s.attention(layer.Projections{Query: "attention.attn.q", Key: "attention.attn.k", Value: "attention.attn.v", Out: "attention.attn.o"})
	distances := layer.Distances{Heads: s.Heads, Buckets: mpnetBuckets, Reach: mpnetReach, Rows: s.Buckets}
	attention.ByDistance = distances.Scores(m.At("encoder.relative_attention_bias"))
	block := layer.PostNorm{
		Attention: attention, MLP: s.mlp("intermediate.dense", "output.dense"),
		Norm: s.norm(), AfterAttention: "attention.LayerNorm", AfterMLP: "output.LayerNorm",
	}
	for _, m := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return x
}
