// Package search chooses the next token from a network's logits. Its distributions are those of
// transformers: the [Rules], then the temperature, top-k, top-p and min-p.
package search

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/pkg/errors"
)

// Settings says how to choose. A zero turns its setting off, and with no Temperature the choice is greedy.
// RepetitionPenalty is only checked here; [Rules] apply it.
type Settings struct {
	Temperature, TopP, MinP, RepetitionPenalty float64
	TopK                                       int
	Seed                                       int64 // 0 is a random one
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
	}
	return nil
}

// Sampler chooses the tokens of one request. It is not safe to share.
type Sampler struct {
	settings Settings
	random   *rand.Rand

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

// Next chooses a token. It may overwrite logits.
func (s *Sampler) Next(logits []float32) (int, error) {
	token, top := largest(logits)
	if top == never {
		return 0, errors.New("no token can come next: the checkpoint's settings for generation ban them all, or its weights are not finite")
	} else if math.IsNaN(float64(top)) || math.IsInf(float64(top), 0) {
		return 0, errors.Errorf("the network gave a logit of %v; check that the checkpoint's weights are finite", top)
	}
	if s.settings.Temperature > 0 {
		token = s.draw(s.candidates(logits, top))
	}
	return token, nil
}

// largest returns the first of the largest logits, or the first NaN.
func largest(logits []float32) (token int, top float32) {
	top = float32(math.Inf(-1))
	for i := nextAbove(logits, 0, top); i < len(logits) && !math.IsNaN(float64(top)); i = nextAbove(logits, i+1, top) {
		token, top = i, logits[i]
	}
	return token, top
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
func (s *Sampler) draw(weights []float32, total float64) int {
	left := s.random.Float64() * total
	for i, weight := range weights {
		if left -= float64(weight); left < 0 {
			return int(s.tokens[i])
		}
	}
	return int(s.tokens[len(weights)-1])
}

// LogProb returns the logarithm of a token's probability. It is NaN if any logit is.
func LogProb(logits []float32, token int) float32 {
	_, top := largest(logits)
	var total float64
	for _, logit := range logits {
		if gap := top - logit; gap < widestGap {
			total += float64(decay(gap))
		}
	}
	return float32(float64(logits[token]) - float64(top) - math.Log(total))
}
