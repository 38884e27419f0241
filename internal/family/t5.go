package family

import (
	"cmp"
	"math"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

var (
	t5Family  = t5Like(`"vocab_size": 32128, "d_ff": 2048, "num_layers": 6, "num_heads": 8, "feed_forward_proj": "relu"`, true)
	mt5Family = t5Like(`"vocab_size": 250112, "d_ff": 1024, "num_layers": 8, "num_heads": 6, "feed_forward_proj": "gated-gelu"`, false)
)

func t5Like(defaults string, mayScale bool) family {
	f := encoderDecoderFamily(`"d_model": 512, "d_kv": 64, "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128,
		"layer_norm_epsilon": 1e-6, `+defaults, func() architecture { return &t5{mayScale: mayScale} })
	f.alwaysTied = true
	// The first checkpoints have a weight that no version of the model has read.
	f.renames = strings.NewReplacer("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias", "unused")
	return f
}

// t5 has no positions and no biases, and does not scale its scores. Each stack adds to them a score for the distance between two tokens.
type t5 struct {
	Vocabulary    int     `json:"vocab_size"`
	Width         int     `json:"d_model"`
	Features      int     `json:"d_kv"`
	Inner         int     `json:"d_ff"`
	Heads         int     `json:"num_heads"`
	Layers        int     `json:"num_layers"`
	DecoderLayers *int    `json:"num_decoder_layers"`
	Buckets       int     `json:"relative_attention_num_buckets"`
	Reach         int     `json:"relative_attention_max_distance"`
	Epsilon       float64 `json:"layer_norm_epsilon"`
	MLP           string  `json:"feed_forward_proj"`
	// These two, which transformers derives from MLP and then saves, overrule it.
	Activation layer.Activation `json:"dense_act_fn"`
	Gated      *bool            `json:"is_gated_act"`
	// Older configs say that the head is tied where newer ones say that it is scaled.
	Scaled *bool `json:"scale_decoder_outputs"`
	Tied   *bool `json:"tie_word_embeddings"`

	mayScale bool
}

func (s *t5) graphs() map[Name]tower {
	return map[Name]tower{Text: {s.trunk, map[Head]layer.Func{CausalLM: s.words}, Limits{}}}
}

// trunk is only the encoder unless it generates, as in T5EncoderModel.
func (s *t5) trunk(m module) value {
	encoder := func(m module) value { return s.stack(m.At("encoder"), m.Tokens(), s.Layers, nil) }
	if !m.Generates {
		return encoder(m)
	}
	across := s.attention("layer.1.EncDecAttention").Over(m.Encode(encoder))
	return s.stack(m.At("decoder"), m.Target(), *cmp.Or(s.DecoderLayers, &s.Layers), across)
}

// stack is the decoder if it is given a layer that attends to the source.
func (s *t5) stack(m module, ids value, layers int, across layer.Layer) value {
	x := layer.Embedding{Rows: s.Vocabulary, Width: s.Width}.Apply(m.At("embed_tokens"), ids)
	attention, last := s.attention("layer.0.SelfAttention"), "layer.1"
	if across != nil {
		attention.Causal, last = true, "layer.2"
	}
	distances := layer.Distances{Heads: s.Heads, Buckets: s.Buckets, Reach: s.Reach, Causal: attention.Causal}
	attention.ByDistance = distances.Scores(m.At("block.0.layer.0.SelfAttention.relative_attention_bias"))
	block := layer.PreNorm{
		Attention: attention, Cross: across, MLP: layer.At(last+".DenseReluDense", s.mlp()), Norm: layer.RMSNorm{Epsilon: s.Epsilon},
		BeforeAttention: "layer.0.layer_norm", BeforeCross: "layer.1.layer_norm", BeforeMLP: last + ".layer_norm",
	}
	for _, m := range m.At("block").Layers(layers) {
		x = block.Apply(m, x)
	}
	return block.Norm.Apply(m.At("final_layer_norm"), x)
}

func (s *t5) attention(at string) layer.Attention {
	names := layer.Projections{Query: at + ".q", Key: at + ".k", Value: at + ".v", Out: at + ".o"}
	return layer.Attention{Names: names, Heads: s.Heads, Features: s.Features, Scale: 1}
}

func (s *t5) mlp() layer.Layer {
	name, gated := strings.CutPrefix(s.MLP, "gated-")
	if s.MLP == "gated-gelu" {
		name = "gelu_new"
	}
	activation, linear := cmp.Or(s.Activation, layer.Activation(name)), layer.Linear{Outputs: s.Inner}
	if *cmp.Or(s.Gated, &gated) {
		return layer.GatedMLP{Gate: "wi_0", Up: "wi_1", Down: "wo", Linear: linear, Activation: activation}
	}
	return layer.MLP{Up: "wi", Down: "wo", Linear: linear, Activation: activation}
}

func (s *t5) words(m module, x value) value {
	if s.mayScale && *cmp.Or(s.Scaled, s.Tied, new(true)) {
		x = x.Scale(1 / math.Sqrt(float64(s.Width)))
	}
	return layer.Linear{Outputs: s.Vocabulary}.Apply(m.At("lm_head"), x)
}
