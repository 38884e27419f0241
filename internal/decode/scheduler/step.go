package scheduler

import (
	"cmp"
	"slices"
	"time"
)

const (
	// stepTokens is enough rows to repay reading the weights. It bounds how long a step holds the gate,
	// and how long a prompt holds up those who are being answered.
	stepTokens = 288
	// stepLogits bounds the memory of a step's result, where jobs have guesses.
	stepLogits = mostRunning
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
	slice Slice
}

// plan returns parts for each running job that is not choosing. Those of a job are together.
func (s *Scheduler) plan() (parts []part) {
	jobs := slices.DeleteFunc(slices.Clone(s.running), func(j *Job) bool { return j.choosing })
	wants := make([]int, len(jobs))
	guesses := func(j *Job) int { return max(0, stepLogits/len(jobs)/len(j.branches)-1) }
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
			return []part{{b, j, Slice{Tokens: b.tokens[start:][:min(tokens, b.left()-1)], Start: start}}}
		}
	}
	guesses = min(guesses, max(0, (tokens-left)/len(j.branches)-1))
	for _, b := range j.branches {
		start, guessed := b.text.Len(), b.guesses[:min(guesses, len(b.guesses))]
		parts = append(parts, part{b, j, Slice{Tokens: slices.Concat(b.tokens[start:], guessed), Start: start, Logits: 1 + len(guessed)}})
	}
	return parts
}

// step computes some parts, and starts the policies that have their logits. If it fails, the texts are as they were.
func (s *Scheduler) step(parts []part) (err error) {
	defer func() {
		if err != nil {
			_, s.ration.tried = s.pool.Bytes()
			for _, p := range parts {
				p.text.Truncate(p.text.Len())
			}
		}
	}()
	plan := make([]Slice, len(parts))
	for i, p := range parts {
		end := p.slice.Start + len(p.slice.Tokens)
		if err := p.text.Reserve(end); err != nil {
			return noPage{err}
		}
		plan[i] = p.slice
		plan[i].Prompt, plan[i].Pages = p.job.prompt, p.text.Pages(end)
	}
	s.report()
	began := time.Now()
	logits, release, err := s.network.Step(s.seat.Context(), plan)
	if err != nil {
		return err
	}
	s.pace = time.Since(began)
	s.counts.Steps++
	s.record(parts, logits, release)
	return nil
}

func (s *Scheduler) record(parts []part, logits [][]float32, release func()) {
	lent := &loan{release: release, borrowers: 1}
	defer lent.giveBack()
	var outcomes []Outcome
	for _, p := range parts {
		p.text.Append(p.slice.Tokens)
		s.counts.Tokens += int64(len(p.slice.Tokens))
		rows := p.slice.Logits
		if rows <= 1 { // There is no guess to take back.
			p.text.Settle()
		}
		if rows == 0 {
			continue
		}
		outcomes = append(outcomes, Outcome{Guesses: p.guesses[:rows-1], Logits: logits[:rows]})
		logits = logits[rows:]
		if len(outcomes) == len(p.job.branches) {
			s.choose(p.job, outcomes, lent)
			outcomes = nil
		}
	}
}
