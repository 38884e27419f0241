// Package scheduler runs many requests through a decoder together, a step at a time. A request joins
// at the next step, and leaves at the one that ends it.
package scheduler

import (
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
)

// ErrClosed is a request that came after Close.
var ErrClosed = errors.New("scheduler: closed")

// Network is a decoder, and the memory of its pages. Its methods are called one at a time.
type Network interface {
	state.Memory
	// Step writes the slices' keys and values to their pages. Unless it fails, it lends use the logits
	// that they ask for, in order.
	Step(slices []Slice, use func(logits [][]float32)) error
}

// Slice is some tokens in a row of one text.
type Slice struct {
	Tokens []int
	Start  int   // how many came before them
	Pages  []int // of all those
	Logits int   // for how many of the last tokens logits are wanted
}

// Request is a text, and what to do with its logits.
type Request struct {
	Tokens []int // The scheduler appends to them.
	First  int   // the first of them whose logits are wanted
	// Next is given the logits of each token from there on, until it wants no more or fails. After the
	// last of Tokens, it chooses the one that follows. It must stop before the text outgrows the pool.
	Next func(logits []float32) (token int, more bool, err error)
}

// Job is a request that has been accepted.
type Job struct {
	Done <-chan struct{} // closed at its end, when its pages are back
	// These may be read after that.
	Err    error
	Cached int // how many tokens were found in the cache when it first ran

	request Request // First follows the logits as they are given.
	ctx     context.Context
	done    chan struct{}
	text    *state.Text // nil while it waits
	started bool
	ended   bool
}

// Stats has a scheduler's figures.
type Stats struct {
	Running, Waiting            int64
	Steps, Tokens, CachedTokens int64
	Pages, PagesInUse           int
}

// Scheduler is safe to share. It has a goroutine only while it has requests.
type Scheduler struct {
	network Network
	gate    *gate.Gate
	loop    sync.WaitGroup

	// Only the goroutine touches these. Each list has the oldest first.
	pool             *state.Pool
	running, waiting []*Job
	ended            []*Job
	counts           Stats

	mu           sync.Mutex
	arrived      []*Job
	busy, closed bool
	stats        Stats
}

// New returns a scheduler that may make so many pages. Requests that have not started count as waiting at the gate.
func New(network Network, pages int, g *gate.Gate) *Scheduler {
	return &Scheduler{network: network, gate: g, pool: state.NewPool(pages, network)}
}

// Submit accepts a request, whose tokens must fit the pool. When ctx ends, so does the job, before the next step.
func (s *Scheduler) Submit(ctx context.Context, r Request) (*Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.WithStack(ErrClosed)
	} else if err := s.gate.BeginWait(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	j := &Job{Done: done, request: r, ctx: ctx, done: done}
	if s.arrived = append(s.arrived, j); !s.busy {
		s.busy = true
		s.loop.Go(s.run)
	}
	return j, nil
}

func (s *Scheduler) run() {
	for s.exchange() {
		s.dropCancelled()
		s.makeRoom()
		s.admit()
		if s.report(); len(s.running) > 0 {
			s.step()
		}
	}
}

// exchange takes the new jobs, and reports whether there is work.
func (s *Scheduler) exchange() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting, s.arrived = append(s.waiting, s.arrived...), nil
	s.publish()
	s.busy = len(s.waiting)+len(s.running) > 0
	return s.busy
}

func (s *Scheduler) report() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish()
}

// publish tells callers of their jobs' ends, once the figures show them.
func (s *Scheduler) publish() {
	s.stats = s.counts
	s.stats.Running, s.stats.Waiting = int64(len(s.running)), int64(len(s.waiting))
	s.stats.Pages, s.stats.PagesInUse = s.pool.Pages()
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
				s.start(j)
				j.putAside()
				s.ended = append(s.ended, j)
			}
			return j.ended
		})
	}
}

// start stops counting a job as waiting at the gate.
func (s *Scheduler) start(j *Job) {
	if !j.started {
		j.started = true
		s.gate.EndWait(1)
	}
}

func (j *Job) end(err error) { j.ended, j.Err = true, err }

func (j *Job) putAside() {
	if j.text != nil {
		j.text.Close()
		j.text = nil
	}
}

func (s *Scheduler) dropCancelled() {
	for _, list := range [][]*Job{s.running, s.waiting} {
		for _, j := range list {
			if err := j.ctx.Err(); err != nil {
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
	stats := s.stats
	stats.Waiting += int64(len(s.arrived))
	return stats
}

// Close refuses new requests, and waits for the others.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.loop.Wait()
}
