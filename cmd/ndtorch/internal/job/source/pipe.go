package source

import (
	"bytes"
	"context"
	"io"
	"os"
	"time"
)

// ahead makes its values in a goroutine, so that the wait for one can end: a read of standard input cannot.
type ahead[T any] struct {
	values chan T
	err    error // why there are no more, once values is closed
	done   <-chan struct{}
}

func readAhead[T any](most int, done <-chan struct{}, next func() (T, error)) *ahead[T] {
	a := &ahead[T]{values: make(chan T, most), done: done}
	go func() {
		defer close(a.values)
		for a.err == nil {
			var value T
			if value, a.err = next(); a.err == nil {
				select {
				case a.values <- value:
				case <-done:
					a.err = context.Canceled
				}
			}
		}
	}()
	return a
}

// errPause means that nothing more has come yet.
var errPause = os.ErrDeadlineExceeded

// next waits for a value as long as its patience lasts, and with none for ever.
func (a *ahead[T]) next(patience time.Duration) (value T, err error) {
	var pause <-chan time.Time
	if patience > 0 && len(a.values) == 0 {
		pause = time.After(patience)
	}
	select {
	case value, ok := <-a.values:
		if !ok {
			return value, a.err
		}
		return value, nil
	case <-pause:
		return value, errPause
	case <-a.done:
		return value, context.Canceled
	}
}

// pipe is a reader whose Read ends when done closes, or with errPause once its patience runs out.
type pipe struct {
	blocks   *ahead[[]byte]
	unread   []byte
	patience time.Duration
}

func newPipe(r io.Reader, done <-chan struct{}) *pipe {
	buffer := make([]byte, 64<<10)
	var err error
	return &pipe{blocks: readAhead(1, done, func() ([]byte, error) {
		if err != nil {
			return nil, err
		}
		var n int
		n, err = r.Read(buffer)
		return bytes.Clone(buffer[:n]), nil
	})}
}

func (p *pipe) Read(b []byte) (n int, err error) {
	for len(p.unread) == 0 && err == nil {
		p.unread, err = p.blocks.next(p.patience)
	}
	n = copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, err
}

func (*pipe) Close() error { return nil }
