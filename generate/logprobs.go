package generate

import "github.com/ndtorch/ndtorch/internal/decode/search"

const maxTopLogProbs = 20

// LogProb is how likely a token was at its place in an answer.
type LogProb struct {
	Token int
	// Text is the token's bytes, which may be a part of a character, or the spelling of a special token.
	Text string
	// LogProb is the natural logarithm of the network's own probability, before any penalty, bias, schema or temperature.
	LogProb float32
	// Top has the likeliest tokens at that place, the likeliest first, if the request has TopLogProbs.
	Top []LogProb
}

func (v *vocabulary) logProb(logProbs []float32, token, top int) LogProb {
	chosen := LogProb{Token: token, Text: v.spell(token), LogProb: logProbs[token]}
	for _, other := range search.Likeliest(logProbs, top) {
		chosen.Top = append(chosen.Top, LogProb{Token: other, Text: v.spell(other), LogProb: logProbs[other]})
	}
	return chosen
}

func (v *vocabulary) spell(token int) string {
	if v.tokenizer == nil {
		return ""
	}
	if text := v.tokenizer.TokenBytes(token); text != "" {
		return text
	}
	spelling, _ := v.tokenizer.Token(token)
	return spelling
}
