package generate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// rules returns the checkpoint's settings for a prompt, with the request's own in their place.
func (g *Generator) rules(r Request, p prompt) (*search.Rules, error) {
	prompt := p.tokens
	rules := &search.Rules{Generation: *g.generation, Prompt: prompt, Source: p.source, Longest: g.decoding.Longest}
	if p.forced != nil {
		rules.ForcedSecond = p.forced
	}
	rules.RepetitionPenalty = cmp.Or(r.RepetitionPenalty, rules.RepetitionPenalty)
	rules.Presence, rules.Frequency = r.PresencePenalty, r.FrequencyPenalty
	rules.Biases = slices.Clip(rules.Biases) // The checkpoint's list is shared.
	for token, amount := range r.LogitBias {
		if token < 0 || token >= g.decoder.Vocabulary {
			return nil, faultf(ErrInvalidRequest, "LogitBias has token %d, and the network knows only 0 to %d; use its own tokenizer", token, g.decoder.Vocabulary-1)
		} else if !(math.Abs(amount) <= 100) {
			return nil, faultf(ErrInvalidRequest, "the bias of token %d is %v; give a number from -100 to 100", token, amount)
		}
		rules.Biases = append(rules.Biases, checkpoint.Bias{Tokens: []int{token}, Amount: amount})
	}
	if err := g.chooseBeams(r, rules); err != nil {
		return nil, err
	}
	switch most := cmp.Or(r.MaxTokens, rules.MaxNewTokens); {
	case most > 0:
		rules.Longest = len(prompt) + min(most, rules.Longest-len(prompt))
	case rules.MaxLength > len(prompt):
		rules.Longest = min(rules.Longest, rules.MaxLength)
	case rules.MaxLength > 0:
		return nil, faultf(ErrTooLong, "the prompt is too long: it has %d tokens, and the checkpoint's max_length allows %d with the answer; "+
			"shorten it, or give a limit on the answer's tokens", len(prompt), rules.MaxLength)
	}
	return rules, nil
}

// ending returns why an answer ends at a token that gives no text, or "" if it does not.
func (g *Generator) ending(r Request, token int) Reason {
	if !r.IgnoreEnd && slices.Contains(g.generation.EndTokens, token) {
		return ReasonEnd
	}
	// In transformers, a stop string also matches the spelling of a special token.
	if len(r.Stop) == 0 && g.vocabulary.special[token] {
		spelling, _ := g.vocabulary.tokenizer.Token(token)
		if slices.ContainsFunc(g.generation.StopStrings, func(stop string) bool { return strings.Contains(spelling, stop) }) {
			return ReasonStop
		}
	}
	return ""
}
