package layer

import (
	"cmp"
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Rope is a rotary position embedding, and how it is stretched over more positions than it first had.
// Its fields are those of a config's rope_parameters.
type Rope struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Base     float64 `json:"rope_theta"`
	Share    float64 `json:"partial_rotary_factor"` // of a head's features that turn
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

	ShortFactors *[]float32 `json:"short_factor"` // LongRoPE
	LongFactors  *[]float32 `json:"long_factor"`
}

// Filled returns the rope with what a config may leave out of it.
func (r Rope) Filled(base float64, positions int) *Rope {
	r.Type = cmp.Or(r.Type, r.OldType, "default")
	r.Base = cmp.Or(r.Base, base)
	r.Share = cmp.Or(r.Share, 1)
	r.Original = cmp.Or(r.Original, float64(positions))
	switch r.Type {
	case "yarn", "longrope":
		r.Factor = cmp.Or(r.Factor, float64(positions)/r.Original)
	case "dynamic":
		r.Original = float64(positions)
	}
	return &r
}

// Reach returns the length of the longest text. Users stretch a config's rope without raising its positions.
func (r *Rope) Reach(positions int) int {
	if r.Type != "yarn" && r.Type != "linear" && r.Type != "dynamic" {
		return positions
	}
	return max(positions, int(min(r.Factor*r.Original, math.MaxInt32)))
}

// rotation is what decides the angles of a graph's tokens. Layers that agree on it share them.
type rotation struct {
	Rope
	features int
}

// Apply turns x, which has a row for each token and heads of so many features.
func (r *Rope) Apply(m Module, x Value, features int) Value {
	key := rotation{*r, features}
	if _, ok := m.rotations[key]; !ok {
		m.rotations[key] = r.rotation(m, features)
	}
	return m.rotations[key].Apply(x, features)
}

func (r *Rope) rotation(m Module, features int) build.Rotation {
	size := int(float64(features) * r.Share)
	if size < 2 || size > features || size%2 != 0 {
		m.Fail("a rope cannot turn %d of a head's %d features", size, features)
		size = 2
	}
	if r.Base <= 0 {
		m.Refuse("rope_theta", r.Base)
	}
	if r.Type == "longrope" {
		return m.Rotation(m.Texts.Positions(), r.longRates(m, size), r.longGain())
	}
	rates := make([]float32, size/2)
	for i := range rates {
		rates[i] = 1 / r.period(i, size)
	}
	factor, gain := r.Factor, 1.0
	// stretched says how far a pair's rate moves towards the one that is divided by the factor.
	stretched := func(int) float64 { return 1 }
	switch r.Type {
	case "default", "dynamic":
		factor = 1
	case "linear":
	case "llama3":
		if !(r.LowTurns > 0 && r.HighTurns >= r.LowTurns) {
			m.Refuse("low_freq_factor", r.LowTurns)
		}
		stretched = func(i int) float64 {
			turns := r.Original * float64(rates[i]) / (2 * math.Pi)
			return (r.HighTurns - turns) / (r.HighTurns - r.LowTurns)
		}
	case "yarn":
		low, high := r.yarnPairs(size)
		stretched, gain = func(i int) float64 { return (float64(i) - low) / (high - low) }, r.yarnGain()
	default:
		m.Refuse("rope_type", r.Type)
	}
	if factor <= 0 {
		m.Refuse("rope's factor", factor)
	}
	for i, rate := range rates {
		share := min(max(stretched(i), 0), 1)
		rates[i] = float32(float64(rate) * (1 - share + share/factor))
	}
	turns := m.Constant("rates", rates, len(rates))
	if r.Type == "dynamic" {
		turns = turns.Mul(r.slowing(m, size))
	}
	return m.Rotation(m.Texts.Positions(), turns, gain)
}

// period returns in how many positions a pair turns by a radian. It is rounded as PyTorch rounds it.
func (r *Rope) period(pair, size int) float32 {
	return float32(math.Pow(r.Base, float64(float32(2*pair)/float32(size))))
}

// slowing returns what a dynamic rope multiplies each token's rates by. It raises its base as a text outgrows the
// positions, and until then each number is exactly 1.
func (r *Rope) slowing(m Module, size int) Value {
	if r.Factor < 1 || size < 4 {
		m.Refuse("rope's factor", r.Factor)
	}
	powers := make([]float32, size/2)
	for i := range powers {
		powers[i] = -float32(2*i) / float32(size-2)
	}
	growth := m.lengthsSoFar(int(r.Original)).Shift(-r.Original).AtLeast(0).Scale(r.Factor/r.Original).Shift(1).Reshape(-1, 1)
	// In float32, the last bit of a power would depend on the other numbers in its vector.
	return growth.To(tensor.Float64).Pow(m.Constant("powers", powers, len(powers)).To(tensor.Float64)).To(tensor.Float32)
}

// yarnPairs returns the pair up to which YaRN changes no rate, and the one from which it divides them all.
func (r *Rope) yarnPairs(size int) (low, high float64) {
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

func (r *Rope) yarnGain() float64 {
	gain := func(scale float64) float64 { return 0.1*scale*math.Log(max(r.Factor, 1)) + 1 }
	if r.Gain != nil {
		return *r.Gain
	} else if r.Scale != 0 && r.AllScale != 0 {
		return gain(r.Scale) / gain(r.AllScale)
	}
	return gain(1)
}
