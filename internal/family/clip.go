package family

import (
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

const (
	clipTextDefaults = `{"vocab_size": 49408, "max_position_embeddings": 77, "hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 12,
		"num_attention_heads": 8, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5, "projection_dim": 512, "eos_token_id": 49407}`
	clipImageDefaults = `{"image_size": 224, "patch_size": 32, "num_channels": 3, "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
		"num_attention_heads": 12, "hidden_act": "quick_gelu", "layer_norm_eps": 1e-5, "projection_dim": 512}`
)

var (
	clipFamily = family{
		defaults: `{"projection_dim": 512, "text_config": ` + clipTextDefaults + `, "vision_config": ` + clipImageDefaults + `}`,
		settings: func() architecture { return &clip{} },
	}
	clipTextFamily  = family{prefixes: []string{textPath}, defaults: clipTextDefaults, settings: func() architecture { return &clipText{} }}
	clipImageFamily = family{prefixes: []string{imagePath}, defaults: clipImageDefaults, settings: func() architecture { return &clipImage{} }}
)

// clip has a tower for texts and one for images, whose vectors lie in one space.
type clip struct {
	Text       clipText  `json:"text_config"`
	Image      clipImage `json:"vision_config"`
	Projection int       `json:"projection_dim"`
	// In older files these take the place of the two above.
	OlderText  *olderCLIPText  `json:"text_config_dict"`
	OlderImage *olderCLIPImage `json:"vision_config_dict"`
}

type (
	olderCLIPText  clipText
	olderCLIPImage clipImage
)

func (s *olderCLIPText) UnmarshalJSON(text []byte) error {
	return checkpoint.Settings{text}.Over(clipTextDefaults).Decode((*clipText)(s))
}

func (s *olderCLIPImage) UnmarshalJSON(text []byte) error {
	return checkpoint.Settings{text}.Over(clipImageDefaults).Decode((*clipImage)(s))
}

func (s *clip) graphs() map[Name]tower {
	if s.OlderText != nil {
		s.Text = clipText(*s.OlderText)
	}
	if s.OlderImage != nil {
		s.Image = clipImage(*s.OlderImage)
	}
	s.Text.path, s.Text.Projection = textPath, s.Projection
	s.Image.path, s.Image.Projection = imagePath, s.Projection
	return paired(&s.Text, &s.Image, func(m module, cosines value) value { return cosines.Mul(m.Weight("logit_scale").Exp()) })
}

// projects reports whether a tower ends in a layer, which those that were saved for other work lack.
func projects(m module, name string) bool { return m.Has(name+".weight") || m.Has("logit_scale") }

// clipText reads forwards, so the token that ends a text sums it up.
type clipText struct {
	twin
	Projection int `json:"projection_dim"`
	End        int `json:"eos_token_id"`
}

func (s *clipText) graphs() map[Name]tower {
	trunk := func(m module) value { return s.readTokens(m, m.Tokens(), true) }
	return map[Name]tower{Text: {trunk: trunk, Limits: upTo(s.Positions), heads: map[Head]layer.Func{
		Bare: s.pool,
		Features: func(m module, x value) value {
			if !projects(m, "text_projection") {
				return value{}
			}
			return layer.Linear{Outputs: s.Projection}.Apply(m.At("text_projection"), s.pool(m, x))
		},
	}}}
}

func (s *clipText) pool(m module, x value) value {
	const mistaken = 2 // The first configs had this id. Their end token is the last of the vocabulary.
	if s.End == mistaken {
		return m.Texts.FirstWithMost(m.Texts.IDs, x)
	}
	return m.Texts.FirstWithMost(m.Texts.Matches(s.End), x)
}

// clipImage is a ViT with a norm before its layers, and one after them for the first token alone.
type clipImage struct {
	twin
	Projection int `json:"projection_dim"`
}

func (s *clipImage) graphs() map[Name]tower {
	trunk := func(m module) value {
		x := layer.Prepend(m.Weight(s.path+"embeddings.class_embedding", s.Width).Reshape(1, 1, s.Width), s.cut(m, false))
		return s.encode(m, s.norm().Apply(m.At(s.path+"pre_layrnorm"), s.place(m, x)), false)
	}
	pool := func(m module, x value) value { return s.norm().Apply(m.At(s.path+"post_layernorm"), x.Select(1, 0)) }
	return map[Name]tower{Image: {trunk: trunk, heads: map[Head]layer.Func{
		Bare: pool,
		Features: func(m module, x value) value {
			if !projects(m, "visual_projection") {
				return pool(m, x)
			}
			return layer.Linear{Outputs: s.Projection}.Apply(m.At("visual_projection"), pool(m, x))
		},
		ImageClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier"), x.From(1, 1).Mean(1))
		},
	}}}
}
