package family

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// square is a height and a width, which a config may give as one number.
type square [2]int

func (s *square) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s[0]) == nil {
		s[1] = s[0]
		return nil
	}
	return json.Unmarshal(text, (*[2]int)(s))
}

var vit = family{
	prefix: "vit",
	// These are the names in the state dict of a model that transformers 5 has loaded.
	renames: strings.NewReplacer("layers.", "encoder.layer.", "q_proj", "attention.query", "k_proj", "attention.key",
		"v_proj", "attention.value", "o_proj", "output.dense", "mlp.fc1", "intermediate.dense", "mlp.fc2", "output.dense"),
	defaults: `{"image_size": 224, "patch_size": 16, "num_channels": 3, "qkv_bias": true, "pooler_act": "tanh", ` + baseSizes + `}`,
	write: func(m *model) {
		var s struct {
			sizes
			Image            square `json:"image_size"`
			Patch            square `json:"patch_size"`
			Channels         int    `json:"num_channels"`
			Biased           bool   `json:"qkv_bias"`
			PoolerWidth      int    `json:"pooler_output_size"`
			PoolerActivation string `json:"pooler_act"`
		}
		m.settings(&s)
		size := m.headSize(s.sizes)
		pixels := m.input("pixel_values", tensor.Float32, false, []int{1, s.Channels, s.Image[0], s.Image[1]}, batch, s.Channels, s.Image[0], s.Image[1])
		const projection = "embeddings.patch_embeddings.projection"
		patches := build.Conv{
			Weight: m.Weight(projection+".weight", s.Width, s.Channels, s.Patch[0], s.Patch[1]), Bias: m.Weight(projection+".bias", s.Width),
			Stride: s.Patch[:],
		}.Apply(pixels).Flatten(2).Transpose(1, 2)
		x := m.Weight("embeddings.cls_token", 1, 1, s.Width).Expand(batch, 1, s.Width).Cat(1, patches)
		tokens, _ := x.Size(1).Fixed()
		x = x.Add(m.Weight("embeddings.position_embeddings", 1, int(tokens), s.Width))

		for _, name := range m.layers(s.Layers, "encoder.layer.%d.") {
			in := m.norm(name+"layernorm_before", x, s.Epsilon)
			heads := func(part string) value {
				return m.linearIf(name+"attention.attention."+part, in, s.Width, s.Biased).View(batch, int(tokens), s.Heads, size).Transpose(1, 2)
			}
			mixed := build.Attention{}.Apply(heads("query"), heads("key"), heads("value")).Transpose(1, 2).Flatten(2)
			x = x.Add(m.linear(name+"attention.output.dense", mixed, s.Width))
			inner := m.linear(name+"intermediate.dense", m.norm(name+"layernorm_after", x, s.Epsilon), s.Inner)
			x = x.Add(m.linear(name+"output.dense", m.activate(s.Activation, inner), s.Width))
		}
		x = m.norm("layernorm", x, s.Epsilon)

		m.imageTop("classifier", x.Select(1, 0), x)
		if m.Head == Bare && m.Has("pooler.dense.weight") {
			m.output("pooler_output", m.activate(s.PoolerActivation, m.linear("pooler.dense", x.Select(1, 0), cmp.Or(s.PoolerWidth, s.Width))))
		}
	},
}
