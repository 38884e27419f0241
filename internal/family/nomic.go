package family

import (
	"cmp"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var nomicFamily = family{
	prefixes: []string{"nomic_bert.", "bert."},
	// The published names become transformers', but for the one matrix that has queries, keys and values.
	renames: strings.NewReplacer("encoder.layers.", "layers.", "emb_ln.", "embeddings.LayerNorm.", "attn.out_proj.", "self_attn.o_proj.",
		"fc11.", "up_proj.", "fc12.", "gate_proj.", "fc2.", "down_proj.", "norm1.", "post_attention_layernorm.", "norm2.", "post_mlp_layernorm."),
	table: wordTable, words: bertFamily.words,
	biases:  bertFamily.biases,
	ignored: []string{"rope_scaling"},
	fixed: map[string]any{
		"prenorm": false, "parallel_block": false, "causal": false, "use_rms_norm": false, "norm_mlp": false, "moe_every_n_layers": 0.0,
		"qkv_proj_bias": false, "mlp_fc1_bias": false, "mlp_fc2_bias": false,
		"rotary_emb_fraction": 1.0, "rotary_emb_interleaved": false, "rotary_emb_scale_base": nil, "rotary_head_dim": false,
	},
	defaults: `{"vocab_size": 30528, "type_vocab_size": 2, "n_positions": 2048, "n_embd": 768, "n_inner": 3072, "n_layer": 12, "n_head": 12,
		"activation_function": "swiglu", "layer_norm_epsilon": 1e-12, "rotary_emb_base": 1000, "max_trained_positions": 2048}`,
	settings: func() architecture { return &nomic{} },
}

// nomic is BERT with rotary positions, gated layers and no biases.
type nomic struct {
	bert
	ropeSettings
	Features int `json:"head_dim"`
	nomicSpelling
}

// nomicSpelling has the settings as Nomic's own code names them. transformers' names overrule these.
type nomicSpelling struct {
	OwnPositions int     `json:"n_positions"`
	OwnWidth     int     `json:"n_embd"`
	OwnInner     int     `json:"n_inner"`
	OwnLayers    int     `json:"n_layer"`
	OwnHeads     int     `json:"n_head"`
	OwnGate      string  `json:"activation_function"`
	OwnEpsilon   float64 `json:"layer_norm_epsilon"`
	OwnBase      float64 `json:"rotary_emb_base"`
	Stretch      float64 `json:"rotary_scaling_factor"`
	Trained      int     `json:"max_trained_positions"`
}

var nomicGates = map[string]layer.Activation{"swiglu": "silu", "geglu": "gelu"}

func (s *nomic) graphs() map[Name]tower {
	s.sizes = sizes{
		s.Vocabulary, cmp.Or(s.Positions, s.OwnPositions), cmp.Or(s.Width, s.OwnWidth), cmp.Or(s.Inner, s.OwnInner),
		cmp.Or(s.Layers, s.OwnLayers), cmp.Or(s.Heads, s.OwnHeads), cmp.Or(s.Activation, nomicGates[s.OwnGate]), cmp.Or(s.Epsilon, s.OwnEpsilon),
	}
	heads := s.heads()
	heads[MaskedLM] = func(m module, x value) value {
		m = m.At("cls.predictions")
		transform := s.transform("transform.dense", "transform.layer_norm", s.Activation)
		transform.Linear.Biased = m.Has("transform.dense.bias") // Only transformers' head has biases.
		return transform.Linear.To(s.Vocabulary).Apply(m.At("decoder"), transform.Apply(m, x))
	}
	return map[Name]tower{Text: {trunk: s.trunk, heads: heads, Limits: Limits{Positions: s.Positions}}}
}

func (s *nomic) trunk(m module) value {
	if s.Activation == "" {
		m.Refuse("activation_function", s.OwnGate)
	}
	x := s.table(s.Vocabulary).Apply(m.At(wordTable), m.Tokens())
	x = x.Add(s.table(s.Types).Apply(m.At("embeddings.token_type_embeddings"), m.TokenTypes()))
	x = s.norm().Apply(m.At("embeddings.LayerNorm"), x)

	names := layer.Projections{Query: "self_attn.q_proj", Key: "self_attn.k_proj", Value: "self_attn.v_proj", Out: "self_attn.o_proj"}
	if m.Has("layers.0.attn.Wqkv.weight") {
		names.Joined = "attn.Wqkv"
	}
	block := layer.PostNorm{
		Attention: layer.Attention{Names: names, Heads: s.Heads, Features: s.Features, Rope: wholly(m, s.turning())},
		MLP:       layer.GatedMLP{Gate: "mlp.gate_proj", Up: "mlp.up_proj", Down: "mlp.down_proj", Linear: layer.Linear{Outputs: s.Inner}, Activation: s.Activation},
		Norm:      s.norm(), AfterAttention: "post_attention_layernorm", AfterMLP: "post_mlp_layernorm",
	}
	for _, m := range m.At("layers").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return x
}

func (s *nomic) turning() *layer.Rope {
	s.Base = cmp.Or(s.Base, s.OwnBase)
	if s.Stretch != 0 && s.Scaling.Type+s.Scaling.OldType+s.Parameters.Type == "" {
		return layer.Rope{Type: "dynamic", Factor: s.Stretch}.Filled(s.Base, s.Trained)
	}
	return s.rope(s.Positions)
}
