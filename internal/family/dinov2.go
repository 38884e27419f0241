package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var (
	dinov2Family          = dinoFamily("dinov2.", `"patch_size": 14`, false)
	dinov2RegistersFamily = dinoFamily("dinov2_with_registers.", `"patch_size": 16, "num_register_tokens": 4`, true)
)

func dinoFamily(prefix, defaults string, hasRegisters bool) family {
	return family{
		prefixes: []string{prefix},
		defaults: `{"image_size": 224, "num_channels": 3, "hidden_size": 768, "mlp_ratio": 4, "num_hidden_layers": 12,
			"num_attention_heads": 12, "hidden_act": "gelu", "layer_norm_eps": 1e-6, "qkv_bias": true, ` + defaults + `}`,
		settings: func() architecture { return &dinov2{hasRegisters: hasRegisters} },
	}
}

// dinov2 is a ViT for images of any size, which scales what each layer adds.
type dinov2 struct {
	vit
	Ratio     float64 `json:"mlp_ratio"`
	Gated     bool    `json:"use_swiglu_ffn"`
	Registers int     `json:"num_register_tokens"` // tokens after the first that stand for no patch

	hasRegisters bool
}

func (s *dinov2) graphs() map[Name]tower {
	if !s.hasRegisters {
		s.Registers = 0
	}
	first := func(_ module, x value) value { return x.Select(1, 0) }
	return map[Name]tower{Image: {trunk: s.trunk, heads: map[Head]layer.Func{
		Bare: first, Features: first,
		ImageClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier"), first(m, x).Cat(1, x.From(1, 1+s.Registers).Mean(1)))
		},
	}}}
}

func (s *dinov2) trunk(m module) value {
	x := s.embed(m.At("embeddings"))
	block := layer.PreNorm{
		Attention: layer.Scaled{Layer: s.selfAttention(), Gains: "layer_scale1.lambda1"},
		MLP:       layer.Scaled{Layer: s.feedForward(), Gains: "layer_scale2.lambda1"},
		Norm:      s.norm(), BeforeAttention: "norm1", BeforeMLP: "norm2",
	}
	for _, m := range m.At("encoder.layer").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return s.norm().Apply(m.At("layernorm"), x)
}

// embed stretches the grid of positions that was learnt over that of the image's patches.
func (s *dinov2) embed(m module) value {
	grid := s.patches(true).Apply(m.At("patch_embeddings.projection"), m.Pixels(s.Channels, 0, 0))
	side := s.Image[0] / max(s.Patch[0], 1)
	positions := m.Weight("position_embeddings", 1, 1+side*side, s.Width)
	learnt := positions.From(1, 1).Reshape(1, side, side, s.Width).Permute(0, 3, 1, 2)
	x := layer.Sequence(grid).Add(layer.Sequence(learnt.Bicubic(grid.Size(2), grid.Size(3), s.hasRegisters)))
	first := m.Weight("cls_token", 1, 1, s.Width).Add(positions.Select(1, 0))
	if s.hasRegisters {
		first = first.Cat(1, m.Weight("register_tokens", 1, s.Registers, s.Width))
	}
	return layer.Prepend(first, x)
}

func (s *dinov2) feedForward() layer.Layer {
	inner := int(float64(s.Width) * s.Ratio)
	if s.Gated { // It has about as many weights as the other.
		return layer.GatedMLP{Up: "mlp.weights_in", Down: "mlp.weights_out", Linear: layer.Dense((inner*2/3 + 7) / 8 * 8), Activation: "silu"}
	}
	return layer.MLP{Up: "mlp.fc1", Down: "mlp.fc2", Linear: layer.Dense(inner), Activation: s.Activation}
}
