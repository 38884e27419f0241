package generate

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// chooseBeams gives the rules the request's number of beams, and a length that the cache has room for in each.
func (g *Generator) chooseBeams(r Request, rules *search.Rules) error {
	rules.Beams = cmp.Or(r.Beams, rules.Beams)
	if r.Temperature > 0 || rules.Beams <= 1 {
		rules.Beams = 1
		return nil
	} else if rules.Beams > search.MostBeams {
		return faultf(ErrInvalidRequest, "the checkpoint's num_beams is %d; ask for a number of beams from 1 to %d", rules.Beams, search.MostBeams)
	}
	if r.bindsText() { // Tokens that the grammar forces cost nothing, so a score for each token would favour long answers.
		rules.LengthPenalty = 0
	}
	prompt := len(rules.Prompt)
	rules.Longest = g.decoding.Room(rules.Beams, prompt)
	if rules.Longest <= prompt {
		return faultf(ErrTooLong, "the prompt is too long: the cache has no room for %d beams after its %d tokens; "+
			"shorten it, ask for fewer beams, or give WithCacheSize more than %d bytes", rules.Beams, prompt, g.decoding.CacheLimit)
	}
	return nil
}

// searcher runs a beam search, and gives a writer each token once it is settled.
type searcher struct {
	*writer
	beams *search.Beams
	rows  [][]float32 // copies of log-probabilities, of which this step has used some
	used  int
}

// A lead guides one of the texts.
type lead struct {
	*searcher
	track
	scores *scoreList // nil unless the tokens get log-probabilities
	raw    []float32  // those of the next token, during the step that gave them
}

// scoreList has a text's last token first. Texts share the rest.
type scoreList struct {
	LogProb
	before *scoreList
	length int // of the text
}

func (w *writer) newSearcher() *searcher {
	s := &searcher{writer: w}
	first := &lead{searcher: s, track: w.track}
	if len(w.reply.stop) == 0 {
		first.reply = nil
	}
	s.beams = search.NewBeams(w.rules.Beams, w.rules, first)
	return s
}

// next is the policy of a request with several beams.
func (s *searcher) next(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
	s.used = 0
	moves, err := s.beams.Next(outcomes)
	if err != nil {
		return nil, err
	}
	settled, guide := s.beams.Settled()
	scores := guide.(*lead).scores.between(len(s.tokens), len(settled))
	for i, token := range settled[len(s.tokens):] {
		var score []LogProb
		if s.scored {
			score = scores[i : i+1 : i+1]
		}
		if err := s.write(token, score); err != nil || s.result.Reason != "" {
			return nil, err
		}
	}
	return moves, nil
}

// between returns the scores of the tokens from one place in the text up to another.
func (l *scoreList) between(start, end int) (scores []LogProb) {
	for ; l != nil && l.length > start && end > start; l = l.before {
		if l.length <= end {
			scores = append(scores, l.LogProb)
		}
	}
	slices.Reverse(scores)
	return scores
}

// keep copies a row until the next step.
func (s *searcher) keep(row []float32) []float32 {
	if s.used == len(s.rows) {
		s.rows = append(s.rows, make([]float32, len(row)))
	}
	kept := s.rows[s.used]
	s.used++
	copy(kept, row)
	return kept
}

// Steer gives the tokens that a bond allows the probabilities that sampling would, and then applies the rules.
func (l *lead) Steer(logProbs []float32, text []int) error {
	if l.scored {
		l.raw = l.keep(logProbs)
	}
	switch {
	case l.bond.forces():
		search.Force(logProbs, []int{l.bond.token})
	case l.bond.binds():
		mask, err := l.bond.mask()
		if err != nil {
			return faultf(ErrInvalidRequest, "%v", err)
		}
		mask.Apply(logProbs)
		search.LogSoftmax(logProbs)
		allowed := l.keep(logProbs)
		l.rules.Apply(logProbs, text)
		mask.Apply(logProbs)                         // A rule may have forced another token.
		if len(search.Likeliest(logProbs, 1)) == 0 { // The checkpoint's bans give way to the grammar.
			copy(logProbs, allowed)
		}
	default:
		l.rules.Apply(logProbs, text)
	}
	return nil
}

// After makes a new lead only if it has something to remember of the token.
func (l *lead) After(token int) (_ search.Guide, ends bool, _ error) {
	next := l
	if l.bond != nil || l.reply != nil || l.scored {
		next = &lead{searcher: l.searcher, track: l.track}
	}
	if l.reply != nil {
		next.reply = l.reply.fork()
	}
	if l.scored {
		next.scores = &scoreList{l.generator.vocabulary.logProb(l.raw, token, l.top), l.scores, len(l.rules.Prompt) + 1}
		if l.scores != nil {
			next.scores.length = l.scores.length + 1
		}
	}
	_, reason, err := next.add(token)
	return next, reason != "", err
}
