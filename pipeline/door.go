package pipeline

import (
	"context"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

// door counts a pipeline's calls, so that Close can wait for them.
type door struct {
	mu     sync.Mutex
	closed bool
	calls  sync.WaitGroup
}

// pass makes a call, unless the door is shut.
func (d *door) pass(ctx context.Context, call func() error) error {
	if ctx == nil {
		return errors.New("pipeline: the context is nil; use context.Background()")
	} else if !d.enter() {
		return errors.Wrap(model.ErrClosed, "pipeline")
	}
	defer d.calls.Done()
	return errors.WithMessage(call(), "pipeline")
}

func (d *door) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.calls.Add(1)
	}
	return !d.closed
}

// shut refuses new calls, and waits for the others.
func (d *door) shut() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.calls.Wait()
}
