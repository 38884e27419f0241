package family

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

const (
	siglipSizes = `"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
		"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6`
	siglipTextDefaults  = `{"vocab_size": 32000, "max_position_embeddings": 64, ` + siglipSizes + `}`
	siglipImageDefaults = `{"image_size": 224, "patch_size": 16, "num_channels": 3, "vision_use_head": true, ` + siglipSizes + `}`
)

var (
	siglipFamily = family{
		defaults: `{"text_config": ` + siglipTextDefaults + `, "vision_config": ` + siglipImageDefaults + `}`,
		settings: func() architecture { return &siglip{} },
	}
	siglipTextFamily  = family{prefixes: []string{textPath}, defaults: siglipTextDefaults, settings: func() architecture { return &siglipText{} }}
	siglipImageFamily = family{prefixes: []string{imagePath}, defaults: siglipImageDefaults, settings: func() architecture { return &siglipImage{} }}
)

// siglip has CLIP's layers, and sums up texts and images in other ways.
type siglip struct {
	Text  siglipText  `json:"text_config"`
	Image siglipImage `json:"vision_config"`
}

func (s *siglip) graphs() map[Name]tower {
	s.Text.path, s.Image.path = textPath, imagePath
	return paired(&s.Text, &s.Image, func(m module, cosines value) value {
		return cosines.Mul(m.Weight("logit_scale", 1).Exp()).Add(m.Weight("logit_bias", 1))
	})
}

// siglipText reads both ways. It was trained on texts that were padded to one length, whose last place sums them up.
type siglipText struct {
	twin
	Projection int `json:"projection_size"`
}

func (s *siglipText) graphs() map[Name]tower {
	trunk := func(m module) value { return s.readTokens(m, m.PaddedTokens(), false) }
	pool := func(m module, x value) value {
		return layer.Dense(cmp.Or(s.Projection, s.Width)).Apply(m.At(s.path+"head"), m.Texts.Last(x))
	}
	limits := upTo(s.Positions)
	limits.Padded = true
	return map[Name]tower{Text: {trunk: trunk, heads: map[Head]layer.Func{Bare: pool, Features: pool}, Limits: limits}}
}

// siglipImage has only patches for tokens. A query that it has learnt attends to them at the end.
type siglipImage struct {
	twin
	Pools bool `json:"vision_use_head"`
}

func (s *siglipImage) graphs() map[Name]tower {
	trunk := func(m module) value {
		return s.norm().Apply(m.At(s.path+"post_layernorm"), s.encode(m, s.place(m, s.cut(m, true)), false))
	}
	pool := func(m module, x value) value {
		if m = m.At(s.path + "head"); !s.Pools {
			return value{}
		}
		x = layer.AttentionPool{Heads: s.Heads}.Apply(m.At("attention"), m.Weight("probe", 1, 1, s.Width), x)
		return x.Add(s.mlp("mlp.fc1", "mlp.fc2").Apply(m, s.norm().Apply(m.At("layernorm"), x)))
	}
	return map[Name]tower{Image: {trunk: trunk, heads: map[Head]layer.Func{
		Bare: pool, Features: pool,
		ImageClassification: func(m module, x value) value { return layer.Classifier{}.Apply(m.At("classifier"), x.Mean(1)) },
	}}}
}
