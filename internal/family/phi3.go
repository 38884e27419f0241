package family

import "github.com/ndtorch/ndtorch/internal/family/layer"

var phi3Family = decoderFamily(`"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "rms_norm_eps": 1e-5,
	"max_position_embeddings": 4096, "original_max_position_embeddings": 4096, "pad_token_id": 32000`,
	func() architecture { return &phi3{} })

// phi3 is Mistral with the projections of each input stored as one, and a rope that may turn only a part of each head.
// Phi-3.5 and Phi-4 are the same.
type phi3 struct {
	decoder
	ropeSettings
}

func (s *phi3) graphs() map[Name]tower {
	for _, listed := range []*layer.Rope{&s.Scaling, &s.Parameters} {
		listed.Rename("longrope", "su", "yarn") // as the first checkpoints called it
	}
	rope, mlp := s.rope(s.Positions), s.gatedMLP()
	mlp.Gate, mlp.Up = "", "mlp.gate_up_proj"
	return map[Name]tower{Text: s.tower(rope, mlp, func(m module, i int) layer.Attention {
		a := s.partlyTurning(rope)
		a.Names.Joined, a.Window = "self_attn.qkv_proj", s.window(m, i, true)
		return a
	})}
}
