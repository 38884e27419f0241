package family

import (
	"fmt"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

type resnetSettings struct {
	Channels      int    `json:"num_channels"`
	Stem          int    `json:"embedding_size"`
	Widths        []int  `json:"hidden_sizes"`
	Depths        []int  `json:"depths"`
	Block         string `json:"layer_type"`
	Activation    string `json:"hidden_act"`
	HalvesFirst   bool   `json:"downsample_in_first_stage"`
	HalvesOnEntry bool   `json:"downsample_in_bottleneck"`
}

var resnet = family{
	prefix: "resnet",
	defaults: `{"num_channels": 3, "embedding_size": 64, "hidden_sizes": [256, 512, 1024, 2048], "depths": [3, 4, 6, 3],
		"layer_type": "bottleneck", "hidden_act": "relu"}`,
	write: func(m *model) {
		var s resnetSettings
		m.settings(&s)
		if s.Block != "basic" && s.Block != "bottleneck" {
			m.refuse(Unimplemented("layer_type", s.Block))
		}
		x := m.input("pixel_values", tensor.Float32, false, []int{1, s.Channels, 224, 224}, batch, s.Channels, sym.Symbol("height"), sym.Symbol("width"))
		x = m.activate(s.Activation, m.normedConv("embedder.embedder", x, s.Stem, 7, 2))
		x = build.MaxPool{Size: []int{3}, Stride: []int{2}, Padding: []int{1}}.Apply(x)
		for stage := range min(len(s.Widths), len(s.Depths)) {
			for i, name := range m.layers(max(s.Depths[stage], 1), fmt.Sprintf("encoder.stages.%d.layers.%%d.", stage)) {
				stride := 1
				if i == 0 && (stage > 0 || s.HalvesFirst) {
					stride = 2
				}
				x = s.block(m, name, x, s.Widths[stage], stride)
			}
		}
		pooled := x.AveragePool()
		m.imageTop("classifier.1", pooled.Flatten(1), x)
		if m.Head == Bare {
			m.output("pooler_output", pooled)
		}
	},
}

func (s *resnetSettings) block(m *model, name string, x value, outputs, stride int) value {
	shortcut := x
	if stride != 1 || !x.Size(1).Equal(sym.Int(int64(outputs))) {
		shortcut = m.normedConv(name+"shortcut", x, outputs, 1, stride)
	}
	// transformers gives these layers a ReLU, whatever the config says.
	if s.Block == "basic" {
		x = m.normedConv(name+"layer.0", x, outputs, 3, stride).ReLU()
		x = m.normedConv(name+"layer.1", x, outputs, 3, 1)
	} else {
		first, second := 1, stride
		if s.HalvesOnEntry {
			first, second = stride, 1
		}
		x = m.normedConv(name+"layer.0", x, outputs/4, 1, first).ReLU()
		x = m.normedConv(name+"layer.1", x, outputs/4, 3, second).ReLU()
		x = m.normedConv(name+"layer.2", x, outputs, 1, 1)
	}
	return m.activate(s.Activation, x.Add(shortcut))
}

func (m *model) normedConv(name string, x value, outputs, size, stride int) value {
	inputs, _ := x.Size(1).Fixed()
	weight := m.Weight(name+".convolution.weight", outputs, int(inputs), size, size)
	x = build.Conv{Weight: weight, Stride: []int{stride}, Padding: []int{size / 2}}.Apply(x)
	vector := func(part string) value { return m.Weight(name+".normalization."+part, outputs) }
	return build.BatchNorm{Weight: vector("weight"), Bias: vector("bias"), Mean: vector("running_mean"), Variance: vector("running_var"), Epsilon: 1e-5}.Apply(x)
}
