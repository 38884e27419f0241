package family

// mistral is Llama with a sliding window, and no biases.
var mistral = llamaLike(`"vocab_size": 32000, "intermediate_size": 14336, "max_position_embeddings": 131072,
	"num_key_value_heads": 8, "sliding_window": 4096`,
	func(*llamaSettings) llamaTraits { return llamaTraits{windowed: true} })

type windowSettings struct {
	Window        *int     `json:"sliding_window"`
	Kinds         []string `json:"layer_types"`
	Windowed      bool     `json:"use_sliding_window"` // Only Qwen reads these two.
	FirstWindowed int      `json:"max_window_layers"`
}

// window returns how many tokens each one sees in a layer, or 0 for all.
func (s *windowSettings) window(m *model, t llamaTraits, layer, layers int) int {
	if !t.windowed || s.Window == nil {
		return 0
	}
	local := layer >= t.firstWindowed
	if s.Kinds != nil {
		if len(s.Kinds) != layers || s.Kinds[layer] != localLayer && s.Kinds[layer] != globalLayer {
			m.refuse(Unimplemented("layer_types", s.Kinds))
			return 0
		}
		local = s.Kinds[layer] == localLayer
	}
	const widest = 1 << 20
	switch {
	case !local || *s.Window >= m.MaxTokens():
	case *s.Window < 1 || *s.Window > widest:
		m.refuse(Unimplemented("sliding_window", *s.Window))
	default:
		return *s.Window
	}
	return 0
}
