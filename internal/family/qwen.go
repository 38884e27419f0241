package family

const qwenDefaults = `"vocab_size": 151936, "intermediate_size": 22016, "max_position_embeddings": 32768,
	"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28`

// qwen2 is Llama with biases in its queries, keys and values. Its later layers may have a sliding window.
var qwen2 = llamaLike(qwenDefaults, func(s *llamaSettings) llamaTraits {
	return llamaTraits{queryBias: true, windowed: s.Windowed, firstWindowed: s.FirstWindowed}
})

// qwen3 normalises each head of the queries and keys instead.
var qwen3 = llamaLike(qwenDefaults+`, "head_dim": 128`, func(s *llamaSettings) llamaTraits {
	return llamaTraits{
		queryBias: s.AttentionBias, outBias: s.AttentionBias, normsHeads: true,
		windowed: s.Windowed, firstWindowed: s.FirstWindowed,
	}
})
