package family

import (
	"cmp"
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

// rope is a rotary position embedding, and how it is stretched over more positions than it first had.
type rope struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Base     float64 `json:"rope_theta"`
	Share    float64 `json:"partial_rotary_factor"`
	Factor   float64 `json:"factor"`
	Original float64 `json:"original_max_position_embeddings"`

	LowTurns  float64 `json:"low_freq_factor"` // llama3
	HighTurns float64 `json:"high_freq_factor"`

	SlowTurns float64  `json:"beta_slow"` // YaRN
	FastTurns float64  `json:"beta_fast"`
	Truncate  *bool    `json:"truncate"`
	Gain      *float64 `json:"attention_factor"`
	Scale     float64  `json:"mscale"`
	AllScale  float64  `json:"mscale_all_dim"`
}

// ropeSettings are the places where a config may describe it.
type ropeSettings struct {
	Scaling    rope    `json:"rope_scaling"`
	Parameters rope    `json:"rope_parameters"`
	Base       float64 `json:"rope_theta"`
	Share      float64 `json:"partial_rotary_factor"`
	Original   float64 `json:"original_max_position_embeddings"`
}

func (s *ropeSettings) rope(c *Config) rope {
	r := cmp.Or(s.Scaling, s.Parameters)
	r.Type, r.Base, r.Share = cmp.Or(r.Type, r.OldType, "default"), cmp.Or(r.Base, s.Base), cmp.Or(s.Share, r.Share, 1)
	if r.Original = cmp.Or(s.Original, r.Original, float64(c.Positions)); r.Type == "yarn" {
		r.Factor = cmp.Or(r.Factor, float64(c.Positions)/r.Original)
	}
	return r
}

// reach returns the length of the longest text. Users add YaRN to a config without raising its positions.
func (r rope) reach(positions int) int {
	if stretched := r.Factor * r.Original; r.Type == "yarn" && stretched < math.MaxInt32 {
		return max(positions, int(stretched))
	}
	return positions
}

// rates returns how fast each pair of a head's features turns, rounded as PyTorch does.
func rates(size int, base float64) []float32 {
	rates := make([]float32, size/2)
	for i := range rates {
		rates[i] = 1 / float32(math.Pow(base, float64(float32(2*i)/float32(size))))
	}
	return rates
}

func (r rope) rotation(m *model, positions value, size int) build.Rotation {
	list, gain := rates(size, r.Base), 1.0
	// stretched says how far a pair's rate moves towards the one that is divided by the factor.
	stretched := func(int) float64 { return 1 }
	switch r.Type {
	case "default":
		r.Factor = 1
	case "linear":
	case "llama3":
		if !(r.LowTurns > 0 && r.HighTurns >= r.LowTurns) {
			m.refuse(Unimplemented("low_freq_factor", r.LowTurns))
		}
		stretched = func(i int) float64 {
			turns := r.Original * float64(list[i]) / (2 * math.Pi)
			return (r.HighTurns - turns) / (r.HighTurns - r.LowTurns)
		}
	case "yarn":
		low, high := r.yarnPairs(size)
		stretched, gain = func(i int) float64 { return (float64(i) - low) / (high - low) }, r.yarnGain()
	default:
		m.refuse(Unimplemented("rope_type", r.Type))
	}
	if r.Share != 1 {
		m.refuse(Unimplemented("partial_rotary_factor", r.Share))
	} else if r.Factor <= 0 {
		m.refuse(Unimplemented("rope's factor", r.Factor))
	} else if r.Base <= 0 {
		m.refuse(Unimplemented("rope_theta", r.Base))
	}
	for i, rate := range list {
		share := min(max(stretched(i), 0), 1)
		list[i] = float32(float64(rate) * (1 - share + share/r.Factor))
	}
	return m.Rotation(positions, list, gain)
}

// yarnPairs returns the pair up to which YaRN changes no rate, and the one from which it divides them all.
func (r rope) yarnPairs(size int) (low, high float64) {
	turning := func(turns float64) float64 {
		return float64(size) * math.Log(r.Original/(turns*2*math.Pi)) / (2 * math.Log(r.Base))
	}
	low, high = turning(cmp.Or(r.FastTurns, 32)), turning(cmp.Or(r.SlowTurns, 1))
	if r.Truncate == nil || *r.Truncate {
		low, high = math.Floor(low), math.Ceil(high)
	}
	if low, high = max(low, 0), min(high, float64(size-1)); low == high {
		high += 0.001
	}
	return low, high
}

func (r rope) yarnGain() float64 {
	gain := func(scale float64) float64 { return 0.1*scale*math.Log(max(r.Factor, 1)) + 1 }
	if r.Gain != nil {
		return *r.Gain
	} else if r.Scale != 0 && r.AllScale != 0 {
		return gain(r.Scale) / gain(r.AllScale)
	}
	return gain(1)
}
