package speech

import (
	"maps"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// Whisper's own measures. It guesses at noise, and knows that it does.
const (
	likelyNoSpeech, clearlyNoSpeech = 0.4, 0.6 // the probability of the token that says so
	likelyLanguage                  = 0.7      // that of the language's token, beside that one and all the other languages
	leastSure                       = -1       // the mean logarithm of the tokens' probabilities
)

// reading is the policy that writes one window's tokens, greedily.
type reading struct {
	*Whisper
	prefix  prefix
	found   func(language string)
	patient bool // It lets a loop run on.

	rules     search.Rules
	text      []int       // with the prefix
	attention [][]float32 // for each token that was written, and for the end
	language  string
	logProb   float32
	ended     bool // by itself
	// These are its verdicts before it writes.
	noSpeech     float64
	surelySpeech bool
}

func (r *reading) request() scheduler.Request {
	tokens := append(slices.Clone(r.prefix.hint), r.prefix.start)
	return scheduler.Request{Tokens: tokens, Prompt: len(tokens), Next: r.next}
}

func (r *reading) next(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
	row := outcomes[0].Logits[0]
	logits, attention := row[:r.Vocabulary], row[r.Vocabulary:]
	if r.text == nil {
		if rest := r.begin(logits); len(rest) > 0 {
			return []scheduler.Move{{Tokens: rest}}, nil
		}
	}
	r.rules.Apply(logits, r.text)
	best := search.Likeliest(logits, 1)
	if len(best) == 0 {
		return nil, errors.WithStack(search.ErrNoToken)
	}
	if r.logProb += search.LogProb(logits, best[0]); math.IsNaN(float64(r.logProb)) {
		return nil, errors.WithStack(r.NotFinite)
	}
	r.attention = append(r.attention, slices.Clone(attention))
	if r.ended = slices.Contains(r.rules.EndTokens, best[0]); r.ended {
		return nil, nil
	}
	if r.text = append(r.text, best[0]); len(r.text) >= r.rules.Longest || !r.patient && r.loop() > 0 {
		return nil, nil
	}
	return []scheduler.Move{{Tokens: best}}, nil
}

// begin reads the logits of the start token, and returns the rest of the prefix.
func (r *reading) begin(logits []float32) []int {
	logProbs := slices.Clone(logits)
	search.LogSoftmax(logProbs)
	chance := func(token int) float64 { return math.Exp(float64(logProbs[token])) }
	if token := r.Settings.NoTimestamps; token != nil && *token > 0 { // That for no speech comes just before it.
		r.noSpeech, r.surelySpeech = chance(*token-1), 1-chance(*token-1) > likelyLanguage
	}
	rest := slices.Clone(r.prefix.rest)
	if len(rest) > 0 && rest[0] == unknown {
		rest[0] = r.likeliestLanguage(logits)
	}
	if len(rest) > 0 && r.languageOf(rest[0]) != "" {
		r.language, r.surelySpeech = r.languageOf(rest[0]), chance(rest[0]) > likelyLanguage
	}
	if r.noSpeech > likelyNoSpeech {
		r.found("")
	} else {
		r.found(r.language)
	}
	r.text = slices.Concat(r.prefix.hint, []int{r.prefix.start}, rest)
	r.rules = search.Rules{Generation: *r.Generation, Prompt: slices.Clone(r.text), Longest: r.longest(len(r.text))}
	return rest
}

func (w *Whisper) likeliestLanguage(logits []float32) int {
	tokens := slices.Sorted(maps.Values(w.Settings.Languages))
	best := tokens[0]
	for _, token := range tokens {
		if logits[token] > logits[best] {
			best = token
		}
	}
	return best
}

// longest returns the most tokens in a text with a prefix of some length.
func (w *Whisper) longest(prefix int) int {
	switch g := w.Generation; {
	case g.MaxNewTokens > 0:
		return min(prefix+g.MaxNewTokens, w.Positions)
	case g.MaxLength > 0: // A long hint must leave room.
		return min(max(g.MaxLength, 2*prefix), w.Positions)
	}
	return w.Positions
}

func (r *reading) written() []int { return r.text[len(r.rules.Prompt):] }

func (r *reading) sure() bool { return r.logProb >= leastSure*float32(len(r.attention)) }

// loop returns how many of the last tokens only repeat those before them, if they do so more than a speaker usually would.
func (r *reading) loop() int {
	const fewestRepeats, fewestTokens = 3, 24
	tokens := r.written()
	for period := 1; period*(fewestRepeats+1) <= len(tokens); period++ {
		same := 0
		for same+period < len(tokens) && tokens[len(tokens)-1-same] == tokens[len(tokens)-1-same-period] {
			same++
		}
		if same >= max(period*fewestRepeats, fewestTokens) {
			return same
		}
	}
	return 0
}
