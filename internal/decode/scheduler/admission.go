package scheduler

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// mostRunning bounds the rows of a step. More would make it longer, and no cheaper for each.
const mostRunning = 64

// makeRoom gives each running job a place for its newest token. If the pool is full, the youngest job
// waits again, and later computes whatever of its text the cache has lost.
func (s *Scheduler) makeRoom() {
	for i := 0; i < len(s.running); {
		j := s.running[i]
		switch err := j.text.Reserve(len(j.request.Tokens)); {
		case err == nil:
			i++
		case len(s.running) == 1:
			j.end(err)
			s.sweep()
		default:
			youngest := s.running[len(s.running)-1]
			youngest.putAside()
			s.running, s.waiting = s.running[:len(s.running)-1], slices.Insert(s.waiting, 0, youngest)
		}
	}
}

// admit starts waiting jobs in turn, while the pool has room for the whole of their texts.
func (s *Scheduler) admit() {
	for i := 0; i < len(s.waiting) && len(s.running) < mostRunning; {
		j := s.waiting[i]
		known := j.request.Tokens[:j.request.First]
		if s.willCompute(known) {
			i++
			continue
		}
		var err error
		if j.text, err = s.pool.Open(known, len(j.request.Tokens)); err != nil {
			if len(s.running) > 0 {
				return
			}
			j.end(err)
			s.sweep()
			continue
		}
		if !j.started {
			j.Cached = j.text.Len()
			s.counts.CachedTokens += int64(j.Cached)
		}
		s.start(j)
		s.running, s.waiting = append(s.running, j), slices.Delete(s.waiting, i, i+1)
	}
}

// willCompute reports whether a running job has yet to compute a page or more of some tokens, as when
// several callers come with one system prompt. Waiting for it is quicker than computing them twice.
func (s *Scheduler) willCompute(tokens []int) bool {
	return slices.ContainsFunc(s.running, func(j *Job) bool {
		return j.left() >= state.PageTokens && state.Shared(j.request.Tokens, tokens) >= j.text.Len()+state.PageTokens
	})
}

// left returns how many of a running job's tokens are yet to be computed.
func (j *Job) left() int { return len(j.request.Tokens) - j.text.Len() }
