package scheduler

import (
	"cmp"
	"context"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// An encoder reads the sources of the jobs that have just started, several in a pass. Its passes take turns with the steps of
// those that have theirs. The pool keeps a source as a text of blank tokens, since the job's key tells it from any other.

const (
	// encodingSteps is how many steps' worth of tokens a pass of the encoder may have. A longer source has a pass to itself.
	encodingSteps = 4
	// encodingPatience is for how many steps a few short sources wait for more, while other jobs wait for room.
	encodingPatience = 8
)

// A source is a job's. Its Source is nil if the network has no encoder.
type source struct {
	*Source
	text *state.Text // all of it or none; nil while it is put aside
}

func (s *source) blanks() []int { return make([]int, s.Length) }

// open finds the source in the pool, if none of it has been lost.
func (s *source) open(pool *state.Pool, key state.Key) {
	if s.Source == nil {
		return
	}
	s.text = pool.Open(key.As(state.Source), s.blanks())
	if s.lacking() {
		s.text.Close()
		s.text = pool.Open(key.As(state.Source), nil)
	}
}

// held returns how many of its keys are in its pages.
func (s *source) held() int {
	if s.text == nil {
		return 0
	}
	return s.text.Len()
}

func (s *source) lacking() bool { return s.Source != nil && s.held() < s.Length }

func (s *source) pages() *SourcePages {
	if s.Source == nil {
		return nil
	}
	return &SourcePages{s.Source, s.text.Pages(s.Length)}
}

func (s *source) putAside() {
	if s.text != nil {
		s.text.Close()
		s.text = nil
	}
}

// unencoded returns the running jobs that wait for the encoder.
func (s *Scheduler) unencoded() []*Job {
	return slices.DeleteFunc(slices.Clone(s.running), func(j *Job) bool { return !j.source.lacking() })
}

// encodingIsDue reports whether some jobs' sources go before the next step. In a busy scheduler jobs start one by
// one, as others end, and a pass for one sentence takes hardly less time than one for several.
func (s *Scheduler) encodingIsDue(jobs []*Job) bool {
	keys := 0
	for _, j := range jobs {
		keys += j.source.Length
	}
	return s.stepsAlone > 0 && (len(s.waiting) == 0 || 2*keys >= stepTokens || s.stepsAlone >= encodingPatience)
}

// planEncoding returns a pass of the encoder for the oldest of some jobs.
func (s *Scheduler) planEncoding(jobs []*Job) attempt {
	count, keys := 1, jobs[0].source.Length
	for ; count < len(jobs) && keys+jobs[count].source.Length <= encodingSteps*s.ration.tokens; count++ {
		keys += jobs[count].source.Length
	}
	a := attempt{run: func() error { return s.encode(jobs[:count]) }, jobs: jobs[:count]}
	if count > 1 {
		a.tokens = max(1, keys/encodingSteps)
	}
	return a
}

// encode fills the pages of some jobs' sources. If it fails, they have none.
func (s *Scheduler) encode(jobs []*Job) (err error) {
	defer func() {
		if err != nil {
			_, s.ration.tried = s.pool.Bytes()
			for _, j := range jobs {
				j.source.text.Truncate(0)
			}
		}
	}()
	sources := make([]*SourcePages, len(jobs))
	for i, j := range jobs {
		if err := j.source.text.Reserve(j.source.Length); err != nil {
			return noPage{err}
		}
		sources[i] = j.source.pages()
	}
	s.report()
	ctx, cancel := context.WithCancelCause(s.seat.Context())
	defer cancel(nil)
	if lone := jobs[0].ctx; len(jobs) == 1 { // Such a pass may take seconds.
		defer context.AfterFunc(lone, func() { cancel(lone.Err()) })()
	}
	if err := s.encoder.Encode(ctx, sources); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	for _, j := range jobs {
		j.source.text.Append(j.source.blanks())
		s.counts.Tokens += int64(j.source.Length)
	}
	s.stepsAlone = 0
	return nil
}
