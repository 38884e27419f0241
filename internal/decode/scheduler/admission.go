package scheduler

import (
	"cmp"
	"slices"
	"sort"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

const (
	// MostTexts bounds the texts of a step. More would make it longer, and no cheaper for each.
	MostTexts = 64
	// mostRefused bounds the work of admit. Past so many jobs that do not fit, it does not look for what a job could share.
	mostRefused = 8
)

// Longest returns the most tokens, up to a limit, that one text can have in a pool of so many bytes.
func Longest(kinds state.Kinds, bytes int64, limit int) int {
	if kinds.Need(limit, stepTokens) <= bytes {
		return limit
	}
	return state.PageTokens * sort.Search(limit/state.PageTokens+1, func(pages int) bool {
		return kinds.Need((pages+1)*state.PageTokens, stepTokens) > bytes
	})
}

// LongestOf is [Longest] for each of several texts that start with one prompt, however soon after it they part.
func LongestOf(texts, prompt int, kinds state.Kinds, bytes int64, limit int) int {
	// Texts that were put aside each compute the tokens of their last step, and all their tokens once a window's pages or a snapshot are lost.
	var shared int64
	if !slices.ContainsFunc(kinds, func(k state.Kind) bool { return k.Window > 0 || k.Snapshot }) {
		shared = kinds.Need(max(0, prompt-stepTokens)/state.PageTokens*state.PageTokens, stepTokens)
	}
	return Longest(kinds, shared+(bytes-shared)/int64(texts), limit)
}

// admit starts each waiting job that fits beside the older running ones, and puts younger ones aside if it
// needs their room. So a short prompt passes a long one that waits, and the long one starts no later for it.
func (s *Scheduler) admit() {
	if len(s.waiting) == 0 || s.isFullFor(s.waiting[0]) {
		return
	}
	free, refused := s.ration.bytes-s.demand(s.running), 0
	for i := 0; i < len(s.waiting) && !s.isFullFor(s.waiting[i]); {
		j := s.waiting[i]
		switch {
		case j.choosing || refused >= mostRefused && s.need(j) > free || s.willCompute(j):
			i++
		case s.tryToStart(j):
			s.waiting = slices.Delete(s.waiting, i, i+1)
			for s.running[len(s.running)-1] != j && !s.fits(s.running) {
				s.preempt()
			}
			free = s.ration.bytes - s.demand(s.running)
		default:
			i++
			refused++
		}
	}
}

// isFullFor reports whether older jobs leave no place in a step for a job's texts. Later jobs then wait behind it.
func (s *Scheduler) isFullFor(j *Job) bool {
	older := widthOf(s.running[:place(s.running, j)])
	return older > 0 && older+j.width() > MostTexts
}

// place returns where a job belongs in a list, by its age.
func place(list []*Job, j *Job) int {
	i, _ := slices.BinarySearchFunc(list, j, func(a, b *Job) int { return cmp.Compare(a.number, b.number) })
	return i
}

// tryToStart always starts a job that is older than all the running ones.
func (s *Scheduler) tryToStart(j *Job) bool {
	older := s.running[:place(s.running, j)]
	first := j.branches[0]
	first.open(s.pool, j.key)
	j.source.open(s.pool, j.key)
	if len(older) > 0 && (s.ration.stalled || !s.fits(append(slices.Clip(older), j))) {
		j.putAside()
		return false
	}
	if !j.started {
		j.Cached = first.text.Len() + j.source.held()
		s.counts.CachedTokens += int64(j.Cached)
	}
	s.start(j)
	s.running = slices.Insert(s.running, len(older), j)
	return true
}

// preempt makes the youngest job wait again. It later computes whatever of its texts the pool has lost.
func (s *Scheduler) preempt() {
	youngest := s.running[len(s.running)-1]
	youngest.putAside()
	s.running = slices.Delete(s.running, len(s.running)-1, len(s.running))
	s.waiting = slices.Insert(s.waiting, place(s.waiting, youngest), youngest)
}

func (s *Scheduler) fits(jobs []*Job) bool {
	return widthOf(jobs) <= MostTexts && s.demand(jobs) <= s.ration.bytes
}

func widthOf(jobs []*Job) (texts int) {
	for _, j := range jobs {
		texts += j.width()
	}
	return texts
}

// need returns the bytes that a job takes to compute the tokens that it has now, if it shares nothing
// with other jobs. Its own texts are taken to differ only in their last pages.
func (s *Scheduler) need(j *Job) int64 {
	kinds, first := s.network.Kinds(), j.branches[0]
	bytes := kinds.Need(len(first.tokens)+len(first.guesses), stepTokens) + int64(j.width()-1)*kinds.Need(1, 1)
	if j.source.Source != nil {
		bytes += s.encoder.Kinds().Need(j.source.Length, j.source.Length)
	}
	return bytes
}

// demand returns the bytes that some jobs hold, and that they have yet to take for the tokens that they have now.
func (s *Scheduler) demand(jobs []*Job) (bytes int64) {
	var texts []*state.Text
	for _, j := range jobs {
		first := len(texts)
		for _, b := range j.branches {
			if b.text != nil {
				texts = append(texts, b.text)
			}
		}
		if j.source.text != nil {
			texts = append(texts, j.source.text)
		}
		bytes += max(0, s.need(j)-s.pool.Held(texts[first:]...))
	}
	return bytes + s.pool.Held(texts...)
}

// willCompute reports whether an older job with the same key has yet to compute a job's source, or a page or more of its
// tokens, as when several callers come with one system prompt. Waiting for it is quicker than computing them twice.
func (s *Scheduler) willCompute(j *Job) bool {
	tokens := j.branches[0].tokens
	return slices.ContainsFunc(s.running[:place(s.running, j)], func(other *Job) bool {
		b := other.branches[0]
		return other.key == j.key && (other.source.lacking() || b.left() >= state.PageTokens &&
			state.Shared(b.tokens, tokens[:len(tokens)-1]) >= len(b.tokens)-b.left()+state.PageTokens)
	})
}
