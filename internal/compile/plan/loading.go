package plan

import (
	"container/heap"
	"sync"
)

// Spread calls step, on one goroutine or several at once, until a call says that there is no more to do.
type Spread func(step func() (more bool))

func inTurn(step func() bool) {
	for step() {
	}
}

// Stages run side by side only while the bytes that they work on are within sharedBytes, or within one part in
// sharedPart of what is still to be read. The weights that are yet to come take more than that, however
// they are packed, so the threads add nothing to a load's peak of memory.
const (
	sharedBytes = 4 << 20
	sharedPart  = 16
)

// loading hands out stages, the earliest first, as those that they follow are done. Each runs on one
// thread, so no weight depends on how many there are.
type loading struct {
	run func(*stage) error

	mu       sync.Mutex
	changed  sync.Cond
	ready    stageQueue
	left     int   // the stages that are not done
	working  int64 // the bytes of those that are running
	unopened int64 // the bytes of the chains that have not begun
	err      error
}

// runStages runs them all, or stops at the first error.
func runStages(stages []*stage, spread Spread, run func(*stage) error) error {
	l := &loading{run: run, left: len(stages)}
	l.changed.L = &l.mu
	for _, s := range stages {
		l.unopened += s.chainBytes
		if s.waits == 0 {
			heap.Push(&l.ready, s)
		}
	}
	if spread == nil || len(stages) == 1 {
		spread = inTurn
	}
	spread(l.step)
	return l.err
}

func (l *loading) step() (more bool) {
	s := l.take()
	if s != nil {
		l.finish(s, l.run(s))
	}
	return s != nil
}

// take waits for a stage that can run. It returns nil if there will be none.
func (l *loading) take() *stage {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && l.left > 0 {
		if len(l.ready) > 0 && l.fits(l.ready[0]) {
			s := heap.Pop(&l.ready).(*stage)
			l.working += s.memory()
			l.unopened -= s.chainBytes
			return s
		}
		l.changed.Wait()
	}
	return nil
}

func (l *loading) fits(s *stage) bool {
	return l.working == 0 || l.working+s.memory() <= max(sharedBytes, (l.unopened-s.chainBytes)/sharedPart)
}

func (l *loading) finish(s *stage, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.changed.Broadcast()
	if l.err == nil {
		l.err = err
	}
	l.left--
	l.working -= s.memory()
	for _, next := range s.followers {
		next.waits--
		if next.waits == 0 {
			heap.Push(&l.ready, next)
		}
	}
}

// stageQueue is a heap, with the earliest stage on top.
type stageQueue []*stage

func (q stageQueue) Len() int           { return len(q) }
func (q stageQueue) Less(i, j int) bool { return q[i].number < q[j].number }
func (q stageQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *stageQueue) Push(s any)        { *q = append(*q, s.(*stage)) }

func (q *stageQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
