// Package search chooses the next token from a network's logits. Its distributions are those of
// transformers: the [Rules], then the temperature, top-k, top-p and min-p. Its [Beams] are transformers' too.
// It reads logits with the engine's vector loops, so that must have started.
package search

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Settings says how to choose. A zero turns its setting off, and with no Temperature the choice is greedy.
// The penalties and the beams are only checked here; [Rules] and [Beams] apply them.
type Settings struct {
	Temperature, TopP, MinP                              float64
	RepetitionPenalty, PresencePenalty, FrequencyPenalty float64
	TopK, Beams                                          int
	Seed                                                 int64 // 0 is a random one
}

// Check reports a setting that is out of range. Its comparisons are written so that NaN fails them.
func (s Settings) Check() error {
	switch {
	case !(s.Temperature >= 0 && s.Temperature <= math.MaxFloat64):
		return errors.Errorf("the temperature is %v; give a finite number above 0, or 0 for the likeliest token", s.Temperature)
	case s.TopK < 0:
		return errors.Errorf("top-k is %d; give a number of tokens, or 0 for all", s.TopK)
	case !(s.TopP >= 0 && s.TopP <= 1):
		return errors.Errorf("top-p is %v; give a number from 0 to 1", s.TopP)
	case !(s.MinP >= 0 && s.MinP <= 1):
		return errors.Errorf("min-p is %v; give a number from 0 to 1", s.MinP)
	case s.RepetitionPenalty != 0 && !(s.RepetitionPenalty >= 1e-6 && s.RepetitionPenalty <= 1e6):
		return errors.Errorf("the repetition penalty is %v; give a number from 1e-6 to 1e6, such as 1.1, or 1 for none", s.RepetitionPenalty)
	case s.Beams < 0 || s.Beams > MostBeams:
		return errors.Errorf("there are %d beams; give a number from 1 to %d, or 0 for the checkpoint's own", s.Beams, MostBeams)
	case s.Beams > 1 && s.Temperature > 0:
		return errors.New("a beam search does not sample; give either beams or a temperature")
	case !(math.Abs(s.PresencePenalty) <= 2):
		return errors.Errorf("the presence penalty is %v; give a number from -2 to 2", s.PresencePenalty)
	case !(math.Abs(s.FrequencyPenalty) <= 2):
		return errors.Errorf("the frequency penalty is %v; give a number from -2 to 2", s.FrequencyPenalty)
	}
	return nil
}

// Sampler chooses the tokens of one request. It is not safe to share.
type Sampler struct {
	settings Settings
	random   *rand.Rand
	lots     []float64 // the random number of each place in the answer

	tokens  []int32 // the candidates, in order
	scratch []float32
}

// New returns a sampler for settings that have passed Check.
func New(s Settings) *Sampler {
	seed := uint64(s.Seed)
	if seed == 0 {
		seed = rand.Uint64()
	}
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return &Sampler{settings: s, random: rand.New(rand.NewChaCha8(key))}
}

// Greedy reports whether the choice is the likeliest token. Then it leaves the logits as they are.
func (s *Sampler) Greedy() bool { return s.settings.Temperature == 0 }

// ErrNoToken is logits that are all banned.
var ErrNoToken = errors.New("no token can come next: the checkpoint's settings for generation ban them all, or its weights are not finite")

// Choose returns the token at a place in the answer. It may overwrite logits. Each place has its own random
// number, so a choice does not depend on which others were made, or how often.
func (s *Sampler) Choose(logits []float32, place int) (int, error) {
	token, top := largest(logits)
	if top == never {
		return 0, errors.WithStack(ErrNoToken)
	} else if !isFinite(top) {
		return 0, notFinite(top)
	}
	if !s.Greedy() {
		token, _ = s.draw(logits, top, place)
	}
	return token, nil
}

// Guess is Choose for a draft's logits. It draws the same random number, so the two agree as far as their logits do.
// The confidence is the draft's probability of the token, or 0 if it has no token to give.
func (s *Sampler) Guess(logits []float32, place int) (token int, confidence float64) {
	switch token, top := largest(logits); {
	case !isFinite(top):
		return 0, 0
	case !s.Greedy():
		return s.draw(logits, top, place)
	default:
		return token, math.Exp(float64(LogProb(logits, token)))
	}
}

func notFinite(logit float32) error {
	return errors.Errorf("the network gave a logit of %v; check that the checkpoint's weights are finite", logit)
}

func isFinite(logit float32) bool { return math.Abs(float64(logit)) <= math.MaxFloat32 }

// largest returns the first of the largest logits, or the first NaN.
func largest(logits []float32) (token int, top float32) {
	if found := native.Largest(make([]int, 0, 1), logits, 1); len(found) > 0 {
		return found[0], logits[found[0]]
	}
	return 0, never
}

// nextAbove returns the first index from start whose logit is above floor or NaN, or else len(logits).
func nextAbove(logits []float32, start int, floor float32) int {
	l := logits[start:]
	for len(l) > 8 && l[0] <= floor && l[1] <= floor && l[2] <= floor && l[3] <= floor &&
		l[4] <= floor && l[5] <= floor && l[6] <= floor && l[7] <= floor {
		l = l[8:]
	}
	for len(l) > 0 && l[0] <= floor {
		l = l[1:]
	}
	return len(logits) - len(l)
}

// draw goes in the order of the tokens, so that a seed's choice seldom turns on the last bits of a logit.
func (s *Sampler) draw(logits []float32, top float32, place int) (token int, probability float64) {
	for len(s.lots) <= place {
		s.lots = append(s.lots, s.random.Float64())
	}
	weights, total := s.candidates(logits, top)
	left, drawn := s.lots[place]*total, len(weights)-1
	for i, weight := range weights {
		left -= float64(weight)
		if left < 0 {
			drawn = i
			break
		}
	}
	return int(s.tokens[drawn]), float64(weights[drawn]) / total
}
