package family

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// encoderDecoderFamily returns a family whose two stacks share a table, which a file may have under any of four names.
func encoderDecoderFamily(defaults string, settings func() architecture) family {
	return family{
		prefixes: []string{"model."},
		table:    "decoder.embed_tokens", words: "lm_head", shared: []string{"shared", "encoder.embed_tokens"},
		defaults: `{` + defaults + `}`, settings: settings,
	}
}

const bartSizes = `"d_model": 1024, "max_position_embeddings": 1024, "encoder_layers": 12, "decoder_layers": 12,
	"encoder_ffn_dim": 4096, "decoder_ffn_dim": 4096, "encoder_attention_heads": 16, "decoder_attention_heads": 16`

// bartStack has the settings and the layers that BART and its relatives share.
type bartStack struct {
	Vocabulary    int              `json:"vocab_size"`
	Positions     int              `json:"max_position_embeddings"`
	Width         int              `json:"d_model"`
	EncoderLayers int              `json:"encoder_layers"`
	DecoderLayers int              `json:"decoder_layers"`
	EncoderInner  int              `json:"encoder_ffn_dim"`
	DecoderInner  int              `json:"decoder_ffn_dim"`
	EncoderHeads  int              `json:"encoder_attention_heads"`
	DecoderHeads  int              `json:"decoder_attention_heads"`
	Activation    layer.Activation `json:"activation_function"`
	Scaled        bool             `json:"scale_embedding"`

	// normsFirst normalises what each part of a block reads, and the stack's result, in place of each sum.
	normsFirst bool
	noKeyBias  bool
}

var bartNorm = layer.LayerNorm{Epsilon: 1e-5}

// embed looks up tokens in a table of so many.
func (s *bartStack) embed(m module, ids value, rows int) value {
	x := layer.Embedding{Rows: rows, Width: s.Width}.Apply(m.At("embed_tokens"), ids)
	if s.Scaled {
		return x.Scale(math.Sqrt(float64(s.Width)))
	}
	return x
}

func (s *bartStack) encoder(m module, x value) value {
	return s.blocks(m, x, s.EncoderLayers, s.EncoderInner, s.attention("self_attn", s.EncoderHeads), nil)
}

func (s *bartStack) decoder(m module, x value, source layer.Source) value {
	attention := s.attention("self_attn", s.DecoderHeads)
	attention.Causal = true
	return s.blocks(m, x, s.DecoderLayers, s.DecoderInner, attention, s.attention("encoder_attn", s.DecoderHeads).Over(source))
}

func (s *bartStack) attention(at string, heads int) layer.Attention {
	names := layer.Projections{Query: at + ".q_proj", Key: at + ".k_proj", Value: at + ".v_proj", Out: at + ".out_proj", NoKeyBias: s.noKeyBias}
	return layer.Attention{Names: names, In: layer.Linear{Biased: true}, Out: layer.Linear{Biased: true}, Heads: heads}
}

func (s *bartStack) blocks(m module, x value, layers, inner int, attention, across layer.Layer) value {
	const first, second, third = "self_attn_layer_norm", "encoder_attn_layer_norm", "final_layer_norm"
	mlp := layer.MLP{Up: "fc1", Down: "fc2", Linear: layer.Dense(inner), Activation: s.Activation}
	var block layer.Layer = layer.PostNorm{Attention: attention, Cross: across, MLP: mlp, Norm: bartNorm, AfterAttention: first, AfterCross: second, AfterMLP: third}
	if s.normsFirst {
		block = layer.PreNorm{Attention: attention, Cross: across, MLP: mlp, Norm: bartNorm, BeforeAttention: first, BeforeCross: second, BeforeMLP: third}
	}
	for _, m := range m.At("layers").Layers(layers) {
		x = block.Apply(m, x)
	}
	if s.normsFirst {
		return bartNorm.Apply(m.At("layer_norm"), x)
	}
	return x
}

// translation writes an encoder and a decoder of tokens. embed gives what each of the two reads.
func (s *bartStack) translation(m module, embedSource, embedTarget layer.Func, target func() value) value {
	source := m.Encode(func(m module) value {
		return s.encoder(m.At("encoder"), embedSource(m.At("encoder"), m.Tokens()))
	})
	return s.decoder(m.At("decoder"), embedTarget(m.At("decoder"), target()), source)
}

// biasedWords is a head of so many words, whose bias is stored apart from it if at all.
func biasedWords(count int) layer.Func {
	return func(m module, x value) value {
		words := layer.Linear{Outputs: count}
		if m.Has("final_logits_bias") {
			words.Apart = m.Weight("final_logits_bias", 1, count)
		}
		return words.Apply(m.At("lm_head"), x)
	}
}
