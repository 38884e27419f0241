// Package scheduler runs many requests through a decoder together, a step at a time. A request joins
// at the next step, and leaves at the one that ends it.
package scheduler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
)

// ErrClosed is a request that came after Close.
var ErrClosed = errors.New("scheduler: closed")

// Stats has a scheduler's figures. The draft's steps and tokens are not among them. The encoder's tokens are.
type Stats struct {
	Running, Waiting            int64
	Steps, Tokens, CachedTokens int64
	Bytes, BytesInUse           int64
}

// Scheduler is safe to share. It has a goroutine only while it has requests.
type Scheduler struct {
	network Network
	draft   Network // nil without one
	encoder Encoder // nil without one
	gate    *gate.Gate
	loop    sync.WaitGroup
	chosen  chan choice
	stirred chan struct{} // A job has come, or one's context has ended.

	// While there is a goroutine, only it touches these. Each list has the oldest first.
	pool             *state.Pool
	seat             *gate.Seat
	turn             <-chan struct{} // closed once the seat may keep memory; nil after that
	running, waiting []*Job
	ended            []*Job
	choosing         int           // jobs whose policies are running
	latest           *loan         // the logits of the last step
	pace             time.Duration // of the last step
	stepsAlone       int           // since the encoder's last pass
	meter            meter
	ration           ration
	counts           Stats

	mu           sync.Mutex
	arrived      []*Job
	submitted    uint64
	busy, closed bool
	stats        Stats
}

// New returns a scheduler that may make so many bytes of pages, for all the networks together.
// Requests that have not started count as waiting at the gate.
func New(n Networks, bytes int64, g *gate.Gate) *Scheduler {
	return &Scheduler{
		network: n.Main, draft: n.Draft, encoder: n.Encoder, gate: g, seat: g.NewSeat(), pool: n.newPool(bytes), meter: newMeter(),
		chosen: make(chan choice, MostTexts), stirred: make(chan struct{}, 1),
	}
}

// Submit accepts a request, whose tokens and source must fit the pool. When ctx ends, so does the job, before its next step.
func (s *Scheduler) Submit(ctx context.Context, r Request) (*Job, error) {
	done := make(chan struct{})
	j := &Job{
		Done: done, ctx: ctx, done: done, key: state.NewKey(r.CacheKey, r.Input), prompt: r.Prompt, shortText: r.ShortText, next: r.Next,
		branches: []*branch{{tokens: r.Tokens, guesses: r.Guesses}}, texts: r.Texts, source: source{Source: r.Source},
	}
	if r.ShortText > 0 && !j.isShort() {
		j.key = j.key.Long()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.WithStack(ErrClosed)
	} else if err := s.gate.BeginWaitIn(ctx); err != nil {
		return nil, err
	}
	s.submitted++
	j.number, j.unwatch = s.submitted, context.AfterFunc(ctx, s.stir)
	s.arrived = append(s.arrived, j)
	s.stir()
	if !s.busy {
		s.busy = true
		s.loop.Go(s.run)
	}
	return j, nil
}

func (s *Scheduler) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}

func (s *Scheduler) run() {
	s.turn, s.ration = s.seat.Hold(), s.fullRation()
	for s.exchange() {
		s.dropCancelled()
		s.giveWay()
		if !s.awaitTurn() {
			continue
		}
		s.admit()
		s.report()
		switch ready, asking, unread := s.ready(), s.askingDraft(), s.unencoded(); {
		case len(unread) > 0 && (len(ready) == 0 || s.encodingIsDue(unread)):
			s.advance(s.planEncoding(unread))
		case len(asking) > 0:
			s.advanceDraft(asking)
		case len(ready) > 0:
			s.advance(s.planStep(ready))
		case s.choosing > 0:
			s.awaitNews()
		}
		s.sweep()
	}
}

// ready returns the running jobs that have their sources, and are not choosing.
func (s *Scheduler) ready() []*Job {
	return slices.DeleteFunc(slices.Clone(s.running), func(j *Job) bool { return j.choosing || j.source.lacking() })
}

// exchange takes the new jobs, and reports whether there is work.
func (s *Scheduler) exchange() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting, s.arrived = append(s.waiting, s.arrived...), nil
	s.busy = len(s.waiting)+len(s.running) > 0
	if !s.busy {
		s.seat.LetGo()
	}
	s.publish()
	return s.busy
}

func (s *Scheduler) report() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		s.seat.Leave()
	}
	s.publish()
}

// publish tells callers of their jobs' ends, once the figures show them.
func (s *Scheduler) publish() {
	if len(s.running)+len(s.waiting) == 0 {
		s.pool.FreeBlank()
	}
	s.stats = s.counts
	s.stats.Running, s.stats.Waiting = int64(len(s.running)), int64(len(s.waiting))
	s.stats.Bytes, s.stats.BytesInUse = s.pool.Bytes()
	for _, j := range s.ended {
		close(j.done)
	}
	s.ended = nil
}

// sweep takes the jobs that have ended out of the lists.
func (s *Scheduler) sweep() {
	for _, list := range []*[]*Job{&s.running, &s.waiting} {
		*list = slices.DeleteFunc(*list, func(j *Job) bool {
			if j.ended {
				s.retire(j)
			}
			return j.ended
		})
	}
}

func (s *Scheduler) retire(j *Job) {
	s.start(j)
	j.unwatch()
	j.putAside()
	if j.key.Private() {
		s.pool.Forget(j.key)
	}
	s.ended = append(s.ended, j)
}

// start stops counting a job as waiting at the gate.
func (s *Scheduler) start(j *Job) {
	if !j.started {
		j.started = true
		s.gate.EndWait(1)
	}
}

// dropCancelled lets a policy that is running return first, since its caller may read what it writes.
func (s *Scheduler) dropCancelled() {
	for _, list := range [][]*Job{s.running, s.waiting} {
		for _, j := range list {
			if err := j.ctx.Err(); err != nil && !j.choosing {
				j.end(errors.WithStack(err))
			}
		}
	}
	s.sweep()
}

// Stats returns the figures as they were at the start or the end of the last step.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.busy { // Other calls may have taken idle pages since then.
		s.publish()
	}
	stats := s.stats
	stats.Waiting += int64(len(s.arrived))
	return stats
}

// Close refuses new requests, waits for the others, and frees the pages.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.loop.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.Clear()
}
