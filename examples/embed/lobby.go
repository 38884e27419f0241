package main

import (
	"context"
	"sync"
	"time"

	"github.com/ndtorch/ndtorch/engine"
)

// enoughTexts end the wait for company.
const enoughTexts = 16

// lobby holds requests for a moment, so that they reach a pipeline together. A pipeline merges those
// that wait for a core by itself, so this matters only while cores are idle.
type lobby struct {
	wait time.Duration
	most int // requests; 0 for any number

	mu             sync.Mutex
	door           chan struct{} // closed when those inside may go; nil if there are none
	waiting, texts int
}

func (l *lobby) pass(ctx context.Context, texts int) error {
	l.mu.Lock()
	if l.most > 0 && l.waiting >= l.most {
		l.mu.Unlock()
		return engine.ErrBusy
	}
	if l.door == nil {
		l.door, l.texts = make(chan struct{}), 0
	}
	door := l.door
	l.waiting, l.texts = l.waiting+1, l.texts+texts
	opens := l.texts >= enoughTexts || l.wait <= 0
	l.mu.Unlock()

	if !opens {
		select {
		case <-door:
		case <-ctx.Done():
		case <-time.After(l.wait):
			opens = true
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting--; l.door == door && opens {
		close(door)
		l.door = nil
	} else if l.door == door {
		l.texts -= texts
	}
	return ctx.Err()
}

func (l *lobby) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}
