package family

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// transformers fixes these, whatever the config says.
const mpnetPad, mpnetBuckets, mpnetReach = 1, 32, 128

// mpnet is RoBERTa with a learned score for the distance between two tokens.
var mpnet = family{
	prefix:    "mpnet",
	defaults:  `{"vocab_size": 30527, "max_position_embeddings": 512, "relative_attention_num_buckets": 32, ` + baseSizes + `}`,
	maxTokens: func(c *Config) int { return c.Positions - mpnetPad - 1 },
	write: func(m *model) {
		var s struct {
			sizes
			Buckets int `json:"relative_attention_num_buckets"`
		}
		m.settings(&s)
		texts, _ := m.texts(false)
		x := m.embedding(wordTable, texts.IDs, s.Vocabulary, s.Width).
			Add(m.embedding("embeddings.position_embeddings", texts.PositionsAfter(mpnetPad), m.Positions, s.Width))
		x = m.norm("embeddings.LayerNorm", x, s.Epsilon)

		buckets := m.Constant("buckets", distanceBuckets(), 2*mpnetReach+1).To(tensor.Int64)
		scores := m.embedding("encoder.relative_attention_bias", buckets, s.Buckets, s.Heads).Transpose(0, 1)
		for _, name := range m.layers(s.Layers, "encoder.layer.%d.") {
			x = mpnetLayer.apply(m, s.sizes, name, x, build.TextAttention{Heads: s.Heads, ByDistance: scores}, texts)
		}
		m.top(x, robertaHeads(m, s.sizes, texts))
	},
}

var mpnetLayer = postNormLayer{
	query: "attention.attn.q", key: "attention.attn.k", value: "attention.attn.v",
	out: "attention.attn.o", attentionNorm: "attention.LayerNorm",
	up: "intermediate.dense", down: "output.dense", norm: "output.LayerNorm",
}

// distanceBuckets returns the bucket of each distance from a query to a key. Half are for each direction.
// Near keys have one each, and far ones share them by the logarithm.
func distanceBuckets() (buckets []float32) {
	const side, exact = mpnetBuckets / 2, mpnetBuckets / 4
	for distance := -mpnetReach; distance <= mpnetReach; distance++ {
		bucket := max(distance, -distance)
		if bucket >= exact {
			bucket = min(side-1, exact+int(math.Log2(float64(bucket)/exact)/math.Log2(mpnetReach/exact)*(side-exact)))
		}
		if distance > 0 {
			bucket += side
		}
		buckets = append(buckets, float32(bucket))
	}
	return buckets
}
