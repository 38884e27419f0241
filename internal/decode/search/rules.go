package search

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

var never = float32(math.Inf(-1))

// Rules change one request's logits before a token is chosen, as transformers' processors do and in their order.
// They remember nothing of a text, so one value serves a text's forks, and a text that was cut back. It is not safe to share.
type Rules struct {
	checkpoint.Generation
	Prompt  []int
	Source  []int // the encoder's tokens, or nil without one
	Longest int   // the most tokens in the prompt and the answer together
	// A token of the answer so far loses Presence once, and Frequency for each time that it is there, as OpenAI defines them.
	Presence, Frequency float64

	scratch []float32
}

// Apply changes the logits of the token that follows a text, which starts with the prompt.
func (r *Rules) Apply(logits []float32, text []int) {
	for _, bias := range r.Biases {
		if token, ok := completes(text, bias.Tokens); ok {
			logits[token] += float32(bias.Amount)
		}
	}
	if r.PromptPenalty != 0 {
		r.penalize(logits, r.source(), 1/r.PromptPenalty)
	}
	r.penalize(logits, text, r.RepetitionPenalty)
	r.discourage(logits, text[len(r.Prompt):])
	banRepeats(logits, text, text, r.NoRepeat)
	banRepeats(logits, text, r.source(), r.NoRepeatOfPrompt)
	for _, word := range r.BadWords {
		if token, ok := completes(text, word); ok {
			logits[token] = never
		}
	}
	if len(text) < r.shortest() {
		ban(logits, r.EndTokens)
	}
	if len(text) == 1 {
		Force(logits, r.ForcedSecond)
	}
	if len(text) == r.Longest-1 {
		Force(logits, r.ForcedLast)
	}
	if r.RemoveInvalid {
		makeFinite(logits)
	}
	r.hastenEnd(logits, len(text)-len(r.Prompt))
	ban(logits, r.Suppressed)
	if len(text) == r.firstFree() {
		ban(logits, r.SuppressedFirst)
	}
}

// Steer is Apply, for a [Guide].
func (r *Rules) Steer(logProbs []float32, text []int) error {
	r.Apply(logProbs, text)
	return nil
}

// After ends a text at an end token, for a [Guide].
func (r *Rules) After(token int) (next Guide, ends bool, _ error) {
	return r, slices.Contains(r.EndTokens, token), nil
}

func (r *Rules) source() []int {
	if r.Source == nil {
		return r.Prompt
	}
	return r.Source
}

// ForcesEnd reports whether the token that makes a text so long is forced, and so is no sign that the answer is whole.
func (r *Rules) ForcesEnd(length int) bool { return length == r.Longest && len(r.ForcedLast) > 0 }

func (r *Rules) shortest() int {
	if r.MinNewTokens != nil {
		return len(r.Prompt) + *r.MinNewTokens
	}
	return r.MinLength
}

// firstFree returns the place of the first token that the network chooses.
func (r *Rules) firstFree() int {
	if len(r.Prompt) == 1 && len(r.ForcedSecond) > 0 {
		return 2
	}
	return len(r.Prompt)
}

// completes returns the last of some tokens, and whether a text ends with the others.
// Like transformers, it finds no match that starts at the text's first token.
func completes(text, tokens []int) (last int, ok bool) {
	before := tokens[:len(tokens)-1]
	return tokens[len(before)], len(before) < len(text) && slices.Equal(text[len(text)-len(before):], before)
}

// gather reads some tokens' logits. Where those are then written, a token that is listed twice changes once.
func (r *Rules) gather(logits []float32, tokens []int) []float32 {
	r.scratch = r.scratch[:0]
	for _, token := range tokens {
		r.scratch = append(r.scratch, logits[token])
	}
	return r.scratch
}

func (r *Rules) discourage(logits []float32, answer []int) {
	if r.Presence == 0 && r.Frequency == 0 {
		return
	}
	for i, logit := range r.gather(logits, answer) {
		logits[answer[i]] = logit - float32(r.Presence)
	}
	for _, token := range answer {
		logits[token] -= float32(r.Frequency)
	}
}

func (r *Rules) penalize(logits []float32, tokens []int, penalty float64) {
	if penalty == 0 || penalty == 1 {
		return
	}
	for i, logit := range r.gather(logits, tokens) {
		if logit < 0 {
			logits[tokens[i]] = logit * float32(penalty)
		} else {
			logits[tokens[i]] = logit / float32(penalty)
		}
	}
}

// banRepeats bans each token with which a text would end in a run of that size from the source.
func banRepeats(logits []float32, text, source []int, size int) {
	if size < 1 || len(text) < size-1 {
		return
	}
	end := text[len(text)-size+1:]
	for ; len(source) >= size; source = source[1:] {
		if slices.Equal(source[:size-1], end) {
			logits[source[size-1]] = never
		}
	}
}

func isKnown(logits []float32, token int) bool { return token >= 0 && token < len(logits) }

func ban(logits []float32, tokens []int) {
	for _, token := range tokens {
		if isKnown(logits, token) {
			logits[token] = never
		}
	}
}

// Force bans all but some tokens, and gives those one logit. With none, it does nothing.
func Force(logits []float32, tokens []int) {
	if len(tokens) == 0 {
		return
	}
	for token := range logits {
		logits[token] = never
	}
	for _, token := range tokens {
		logits[token] = 0
	}
}

func makeFinite(logits []float32) {
	for token, logit := range logits {
		if math.IsNaN(float64(logit)) {
			logit = 0
		}
		logits[token] = min(max(logit, -math.MaxFloat32), math.MaxFloat32)
	}
}

// hastenEnd leaves a banned end token banned, where transformers would make its logit NaN.
func (r *Rules) hastenEnd(logits []float32, written int) {
	if r.Decay.Factor == 0 || written <= r.Decay.After {
		return
	}
	growth := float32(min(math.Pow(r.Decay.Factor, float64(written-r.Decay.After))-1, math.MaxFloat32))
	for i, token := range r.EndTokens {
		if isKnown(logits, token) && logits[token] != never && !slices.Contains(r.EndTokens[:i], token) {
			logit := logits[token]
			logits[token] = min(logit+float32(max(logit, -logit)*growth), math.MaxFloat32)
		}
	}
}
