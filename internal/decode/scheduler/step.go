package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

const (
	// stepTokens is enough rows to repay reading the weights. It bounds how long a step holds the gate,
	// and how long a prompt holds up those who are being answered.
	stepTokens = 288
	// stepLogits bounds the memory of a step's result, where jobs have guesses.
	stepLogits = MostTexts
)

// share divides a total as evenly as it can among some wants. Each gets at least one.
func share(total int, wants []int) []int {
	order := make([]int, len(wants))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wants[a], wants[b]) })
	shares := make([]int, len(wants))
	for done, i := range order {
		shares[i] = min(wants[i], max(1, total/(len(wants)-done)))
		total -= shares[i]
	}
	return shares
}

// A part is one branch's tokens in a step.
type part struct {
	*branch
	job   *Job
	into  *state.Text // the branch's text, or its draft
	slice Slice
}

// planStep returns a step of some jobs.
func (s *Scheduler) planStep(jobs []*Job) attempt {
	parts, tokens := s.plan(jobs), 0
	for _, p := range parts {
		tokens += len(p.slice.Tokens)
	}
	if tokens == len(parts) {
		tokens = 0
	}
	return attempt{func() error { return s.step(parts) }, jobs, tokens}
}

// plan returns parts for each of some jobs. Those of a job are together.
func (s *Scheduler) plan(jobs []*Job) (parts []part) {
	wants := make([]int, len(jobs))
	guesses := func(j *Job) int { return min(max(0, stepLogits/len(jobs)/len(j.branches)-1), j.roomToGuess()) }
	for i, j := range jobs {
		for _, b := range j.branches {
			wants[i] += b.left() + min(len(b.guesses), guesses(j))
		}
	}
	for i, tokens := range share(s.ration.tokens, wants) {
		parts = append(parts, s.partsOf(jobs[i], tokens, guesses(jobs[i]))...)
	}
	return parts
}

// partsOf spends a job's share of a step. Its policy needs the logits of all its branches at once, so one that is far
// behind catches up first, short of its last token. They do so in turn, and each finds what it shares with those before it.
func (s *Scheduler) partsOf(j *Job, tokens, guesses int) (parts []part) {
	left := 0
	for _, b := range j.branches {
		b.open(s.pool, j.key)
		left += b.left() - 1
		if start := b.text.Len(); left > max(0, tokens-len(j.branches)) {
			return []part{{b, j, b.text, Slice{Tokens: b.tokens[start:][:min(tokens, b.left()-1)], Start: start}}}
		}
	}
	guesses = min(guesses, max(0, (tokens-left)/len(j.branches)-1))
	for _, b := range j.branches {
		start, guessed := b.text.Len(), b.guesses[:min(guesses, len(b.guesses))]
		parts = append(parts, part{b, j, b.text, Slice{Tokens: slices.Concat(b.tokens[start:], guessed), Start: start, Logits: 1 + len(guessed)}})
	}
	return parts
}

// A pass is what a network gave for some parts.
type pass struct {
	logits [][]float32
	lent   *loan // The scheduler is its first borrower.
	timing
}

// compute adds some parts to their texts. If it fails, those are as they were.
func (s *Scheduler) compute(network Network, parts []part) (_ pass, err error) {
	defer func() {
		s.ration.failed = err != nil
		if err != nil {
			_, s.ration.tried = s.pool.Bytes()
			for _, p := range parts {
				p.into.Truncate(p.into.Len())
			}
		}
	}()
	plan := make([]Slice, len(parts))
	for i, p := range parts {
		end := p.slice.Start + len(p.slice.Tokens)
		if err := p.into.Reserve(end); err != nil {
			return pass{}, noPage{err}
		}
		plan[i] = p.slice
		plan[i].Prompt, plan[i].Pages = p.job.prompt, p.into.Pages(end)
		if i == 0 || parts[i-1].job != p.job {
			plan[i].Source = p.job.source.pages()
		}
	}
	for i, p := range parts { // What a step can do without comes after all that it needs.
		if !s.ration.failed {
			p.into.Foresee(p.job.prompt, len(p.tokens))
		}
		plan[i].Snapshots = p.into.Snapshots()
	}
	s.report()
	began := time.Now()
	logits, release, err := network.Step(s.seat.Context(), plan)
	if err != nil {
		return pass{}, err
	}
	done := pass{logits, &loan{release: release, borrowers: 1}, timing{texts: len(parts), took: time.Since(began)}}
	for _, p := range parts {
		p.into.Append(p.slice.Tokens)
		done.tokens += len(p.slice.Tokens)
		if p.into.Len() <= len(p.tokens) { // There is no guess to take back.
			p.into.Settle()
		}
	}
	return done, nil
}

// step computes some parts, and starts the policies that have their logits.
func (s *Scheduler) step(parts []part) error {
	done, err := s.compute(s.network, parts)
	if err != nil {
		return err
	}
	defer done.lent.giveBack()
	s.pace = done.took
	s.stepsAlone++
	s.meter.noteStep(done.timing)
	s.counts.Steps++
	s.counts.Tokens += int64(done.tokens)
	var outcomes []Outcome
	logits, prices := done.logits, s.prices(len(s.running))
	for _, p := range parts {
		rows := p.slice.Logits
		if rows == 0 {
			continue
		}
		outcomes = append(outcomes, Outcome{Guesses: p.guesses[:rows-1], Logits: logits[:rows], Prices: prices.of(p.job)})
		logits = logits[rows:]
		if len(outcomes) == len(p.job.branches) {
			s.choose(p.job, outcomes, done.lent)
			outcomes = nil
		}
	}
	return nil
}
