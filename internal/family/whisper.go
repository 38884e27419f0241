package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var whisperFamily = family{
	prefixes: []string{"model."},
	table:    "decoder.embed_tokens", words: "proj_out",
	defaults: `{"vocab_size": 51865, "num_mel_bins": 80, "d_model": 384, "max_source_positions": 1500, "max_target_positions": 448,
		"encoder_layers": 4, "decoder_layers": 4, "encoder_ffn_dim": 1536, "decoder_ffn_dim": 1536,
		"encoder_attention_heads": 6, "decoder_attention_heads": 6, "activation_function": "gelu"}`,
	settings: func() architecture { return &whisper{bartStack: bartStack{normsFirst: true, noKeyBias: true}} },
}

// whisper reads a spectrogram of a fixed length through two convolutions, the second of which halves its frames. The rest is mBART.
type whisper struct {
	bartStack
	Bands  int `json:"num_mel_bins"`
	Frames int `json:"max_source_positions"`
	Tokens int `json:"max_target_positions"`
}

func (s *whisper) graphs() map[Name]tower {
	heads := map[Head]layer.Func{CausalLM: layer.At("proj_out", layer.Linear{Outputs: s.Vocabulary})}
	return map[Name]tower{Sound: {s.trunk, heads, upTo(s.Tokens)}}
}

// trunk never scales the embeddings, whatever the config says. Nor does transformers.
func (s *whisper) trunk(m module) value {
	source := m.Encode(func(m module) value { return s.encoder(m.At("encoder"), s.stem(m.At("encoder"))) })
	m = m.At("decoder")
	x := layer.Embedding{Rows: s.Vocabulary, Width: s.Width}.Apply(m.At("embed_tokens"), m.Target())
	x = x.Add(layer.Embedding{Rows: s.Tokens, Width: s.Width}.Apply(m.At("embed_positions"), m.Texts.Positions()))
	return s.decoder(m, x, source)
}

func (s *whisper) stem(m module) value {
	x := m.Spectrogram(s.Bands, 2*s.Frames)
	x = layer.Conv1D{Outputs: s.Width, Size: 3, Stride: 1, Padding: 1, Biased: true}.Apply(m.At("conv1"), x).GELU()
	x = layer.Conv1D{Outputs: s.Width, Size: 3, Stride: 2, Padding: 1, Biased: true}.Apply(m.At("conv2"), x).GELU()
	return x.Transpose(1, 2).Contiguous().Add(m.Weight("embed_positions.weight", s.Frames, s.Width))
}
