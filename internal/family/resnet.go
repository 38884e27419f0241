package family

import (
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var resnetFamily = family{
	prefixes: []string{"resnet."},
	defaults: `{"num_channels": 3, "embedding_size": 64, "hidden_sizes": [256, 512, 1024, 2048], "depths": [3, 4, 6, 3],
		"layer_type": "bottleneck", "hidden_act": "relu"}`,
	settings: func() architecture { return &resnet{} },
}

// resnet has stages of convolutions with shortcuts. Each stage halves the image.
type resnet struct {
	Channels      int              `json:"num_channels"`
	Stem          int              `json:"embedding_size"`
	Widths        []int            `json:"hidden_sizes"`
	Depths        []int            `json:"depths"`
	Block         string           `json:"layer_type"`
	Activation    layer.Activation `json:"hidden_act"`
	HalvesFirst   bool             `json:"downsample_in_first_stage"`
	HalvesOnEntry bool             `json:"downsample_in_bottleneck"`
}

func (s *resnet) graphs() map[Name]tower {
	return map[Name]tower{Image: {trunk: s.trunk, heads: map[Head]layer.Func{
		Bare:     func(_ module, x value) value { return x.AveragePool() },
		Features: func(_ module, x value) value { return x.AveragePool().Flatten(1) },
		ImageClassification: func(m module, x value) value {
			return layer.Classifier{}.Apply(m.At("classifier.1"), x.AveragePool().Flatten(1))
		},
	}}}
}

func (s *resnet) trunk(m module) value {
	if s.Block != "basic" && s.Block != "bottleneck" {
		m.Refuse("layer_type", s.Block)
	}
	x := s.Activation.Apply(m, normedConv(m.At("embedder.embedder"), m.Pixels(s.Channels, 0, 0), s.Stem, 7, 2))
	x = build.MaxPool{Size: []int{3}, Stride: []int{2}, Padding: []int{1}}.Apply(x)
	for stage, m := range m.At("encoder.stages").Layers(min(len(s.Widths), len(s.Depths))) {
		for i, m := range m.At("layers").Layers(max(s.Depths[stage], 1)) {
			stride := 1
			if i == 0 && (stage > 0 || s.HalvesFirst) {
				stride = 2
			}
			x = s.block(m, x, s.Widths[stage], stride)
		}
	}
	return x
}

func (s *resnet) block(m module, x value, outputs, stride int) value {
	shortcut := x
	if stride != 1 || !x.Size(1).Equal(sym.Int(int64(outputs))) {
		shortcut = normedConv(m.At("shortcut"), x, outputs, 1, stride)
	}
	// transformers gives these layers a ReLU, whatever the config says.
	if s.Block == "basic" {
		x = normedConv(m.At("layer.0"), x, outputs, 3, stride).ReLU()
		x = normedConv(m.At("layer.1"), x, outputs, 3, 1)
	} else {
		first, second := 1, stride
		if s.HalvesOnEntry {
			first, second = stride, 1
		}
		x = normedConv(m.At("layer.0"), x, outputs/4, 1, first).ReLU()
		x = normedConv(m.At("layer.1"), x, outputs/4, 3, second).ReLU()
		x = normedConv(m.At("layer.2"), x, outputs, 1, 1)
	}
	return s.Activation.Apply(m, x.Add(shortcut))
}

func normedConv(m module, x value, outputs, size, stride int) value {
	conv := layer.Conv{Outputs: outputs, Size: square{size, size}, Stride: square{stride, stride}, Padding: square{size / 2, size / 2}}
	return layer.BatchNorm{Epsilon: 1e-5}.Apply(m.At("normalization"), conv.Apply(m.At("convolution"), x))
}
