package family

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var vitFamily = family{
	prefixes: []string{"vit."},
	// These are the names in the state dict of a model that transformers 5 has loaded.
	renames: strings.NewReplacer("layers.", "encoder.layer.", "q_proj", "attention.query", "k_proj", "attention.key",
		"v_proj", "attention.value", "o_proj", "output.dense", "mlp.fc1", "intermediate.dense", "mlp.fc2", "output.dense"),
	defaults: `{"image_size": 224, "patch_size": 16, "num_channels": 3, "qkv_bias": true, "pooler_act": "tanh", ` + baseSizes + `}`,
	settings: func() architecture { return &vit{} },
}

// vit reads an image's patches as tokens, after one that sums them up.
type vit struct {
	imageSizes
	Features         int              `json:"head_dim"`
	Biased           bool             `json:"qkv_bias"`
	PoolerWidth      int              `json:"pooler_output_size"`
	PoolerActivation layer.Activation `json:"pooler_act"`
}

// imageSizes are the settings of a transformer that reads images.
type imageSizes struct {
	sizes
	Image    square `json:"image_size"`
	Patch    square `json:"patch_size"`
	Channels int    `json:"num_channels"`
}

// patches returns the layer that gives a grid, with a token's features for each patch.
func (s *imageSizes) patches(biased bool) layer.Conv {
	return layer.Conv{Outputs: s.Width, Size: s.Patch, Stride: s.Patch, Biased: biased}
}

// square is a height and a width, which a config may give as one number.
type square [2]int

func (s *square) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s[0]) == nil {
		s[1] = s[0]
		return nil
	}
	return json.Unmarshal(text, (*[2]int)(s))
}

func (s *vit) graphs() map[Name]tower {
	pool := func(m module, x value) value {
		if !m.Has("pooler.dense.weight") {
			return value{}
		}
		return s.PoolerActivation.Apply(m, layer.Dense(cmp.Or(s.PoolerWidth, s.Width)).Apply(m.At("pooler.dense"), x.Select(1, 0)))
	}
	return map[Name]tower{Image: {trunk: s.trunk, heads: map[Head]layer.Func{
		Bare: pool,
		// A classifier is saved with no pooler. Python would make one up at random.
		Features:            func(m module, x value) value { return cmp.Or(pool(m, x), x.Select(1, 0)) },
		ImageClassification: func(m module, x value) value { return layer.Classifier{}.Apply(m.At("classifier"), x.Select(1, 0)) },
	}}}
}

func (s *vit) trunk(m module) value {
	grid := s.patches(true).Apply(m.At("embeddings.patch_embeddings.projection"), m.Pixels(s.Channels, s.Image[0], s.Image[1]))
	x := layer.Prepend(m.Weight("embeddings.cls_token", 1, 1, s.Width), layer.Sequence(grid))
	tokens, _ := x.Size(1).Fixed()
	x = x.Add(m.Weight("embeddings.position_embeddings", 1, int(tokens), s.Width))

	block := layer.PreNorm{
		Attention: s.selfAttention(), MLP: s.mlp("intermediate.dense", "output.dense"),
		Norm: s.norm(), BeforeAttention: "layernorm_before", BeforeMLP: "layernorm_after",
	}
	for _, m := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return s.norm().Apply(m.At("layernorm"), x)
}

func (s *vit) selfAttention() layer.Attention {
	a := s.attention(layer.Projections{
		Query: "attention.attention.query", Key: "attention.attention.key", Value: "attention.attention.value", Out: "attention.output.dense",
	})
	a.In.Biased, a.Features = s.Biased, s.Features
	return a
}
