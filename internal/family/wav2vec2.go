package family

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var wav2vec2Family = family{
	prefixes: []string{"wav2vec2."},
	renames:  strings.NewReplacer("parametrizations.weight.original0", "weight_g", "parametrizations.weight.original1", "weight_v"),
	defaults: `{"vocab_size": 32, "feat_extract_norm": "group", "feat_extract_activation": "gelu", "conv_dim": [512, 512, 512, 512, 512, 512, 512],
		"conv_kernel": [10, 3, 3, 3, 3, 2, 2], "conv_stride": [5, 2, 2, 2, 2, 2, 2], "num_conv_pos_embeddings": 128, "num_conv_pos_embedding_groups": 16,
		` + baseSizes + `, "layer_norm_eps": 1e-5}`,
	settings: func() architecture { return &wav2vec2{} },
}

// wav2vec2 makes frames of the samples themselves, by convolutions. One more convolution tells each frame its place.
type wav2vec2 struct {
	sizes
	Channels       []int            `json:"conv_dim"`
	Kernels        []int            `json:"conv_kernel"`
	Strides        []int            `json:"conv_stride"`
	Biased         bool             `json:"conv_bias"`
	ConvNorm       string           `json:"feat_extract_norm"`
	ConvActivation layer.Activation `json:"feat_extract_activation"`
	Reach          int              `json:"num_conv_pos_embeddings"`
	Groups         int              `json:"num_conv_pos_embedding_groups"`
	NormsFirst     bool             `json:"do_stable_layer_norm"`
	Shortens       bool             `json:"add_adapter"`
	// AdapterWidth is that of the layers with which MMS learns a language.
	AdapterWidth int `json:"adapter_attn_dim"`
}

// plainNorm is for the layers to which transformers does not pass the config's epsilon.
var plainNorm = layer.LayerNorm{Epsilon: 1e-5}

func (s *wav2vec2) graphs() map[Name]tower {
	return map[Name]tower{Sound: {trunk: s.trunk, heads: map[Head]layer.Func{CTC: layer.At("lm_head", layer.Dense(s.Vocabulary))}}}
}

func (s *wav2vec2) trunk(m module) value {
	if s.Shortens {
		m.Refuse("add_adapter", true)
	}
	x := s.norm().Apply(m.At("feature_projection.layer_norm"), s.frames(m))
	x = layer.Dense(s.Width).Apply(m.At("feature_projection.projection"), x)
	m = m.At("encoder")
	x = x.Add(s.places(m.At("pos_conv_embed.conv"), x))

	attention := s.attention(layer.Projections{Query: "attention.q_proj", Key: "attention.k_proj", Value: "attention.v_proj", Out: "attention.out_proj"})
	mlp := s.mlp("feed_forward.intermediate_dense", "feed_forward.output_dense")
	if !s.NormsFirst {
		x = s.norm().Apply(m.At("layer_norm"), x)
		for _, m := range m.At("layers").Layers(s.Layers) {
			x = layer.PostNorm{Attention: attention, MLP: mlp, Norm: s.norm(), AfterAttention: "layer_norm", AfterMLP: "final_layer_norm"}.Apply(m, x)
		}
		return x
	}
	for _, m := range m.At("layers").Layers(s.Layers) {
		x = layer.PreNorm{Attention: attention, MLP: mlp, Norm: s.norm(), BeforeAttention: "layer_norm", BeforeMLP: "final_layer_norm"}.Apply(m, x)
		if m := m.At("adapter_layer"); s.AdapterWidth != 0 {
			adapter := layer.MLP{Up: "linear_1", Down: "linear_2", Linear: layer.Dense(s.AdapterWidth), Activation: "relu"}
			x = x.Add(adapter.Apply(m, plainNorm.Apply(m.At("norm"), x)))
		}
	}
	return s.norm().Apply(m.At("layer_norm"), x)
}

// frames normalises each channel of the first layer over time, or each frame of every layer.
func (s *wav2vec2) frames(m module) value {
	if s.ConvNorm != "group" && s.ConvNorm != "layer" {
		m.Refuse("feat_extract_norm", s.ConvNorm)
	}
	x := m.Samples(s.Kernels, s.Strides)
	for i, m := range m.At("feature_extractor.conv_layers").Layers(min(len(s.Channels), len(s.Kernels), len(s.Strides))) {
		x = layer.Conv1D{Outputs: s.Channels[i], Size: s.Kernels[i], Stride: s.Strides[i], Biased: s.Biased}.Apply(m.At("conv"), x)
		if m := m.At("layer_norm"); s.ConvNorm == "layer" {
			x = plainNorm.Apply(m, x.Transpose(1, 2)).Transpose(1, 2)
		} else if i == 0 {
			x = build.GroupNorm{Groups: s.Channels[0], Weight: m.Weight("weight", s.Channels[0]), Bias: m.Weight("bias", s.Channels[0]), Epsilon: plainNorm.Epsilon}.Apply(x)
		}
		x = s.ConvActivation.Apply(m, x)
	}
	return x.Transpose(1, 2)
}

func (s *wav2vec2) places(m module, x value) value {
	conv := layer.Conv1D{Outputs: s.Width, Size: s.Reach, Stride: 1, Padding: s.Reach / 2, Groups: s.Groups, Biased: true, Normed: true}
	return s.ConvActivation.Apply(m, conv.Apply(m, x.Transpose(1, 2))).Transpose(1, 2).Before(1, x.Size(1))
}
