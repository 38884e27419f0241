package serve

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// An outbox takes an answer to its client, however slow that is, so that no work waits for it.
type outbox struct {
	*exchange
	buffer buffer
	// streaming says that events have been sent. A goroutine then writes them, and closes drained at its end.
	streaming        bool
	stirred, drained chan struct{}

	mu     sync.Mutex
	unsent []byte
	failed bool
}

func newOutbox(x *exchange) *outbox {
	o := &outbox{exchange: x}
	o.buffer.cutOff = o.fail
	return o
}

// fail gives the client up, and ends its work.
func (o *outbox) fail() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failed, o.unsent = true, nil
	_ = o.control.SetWriteDeadline(time.Now())
	o.cancel()
}

// allowWrite gives the next write its time, unless the client has been given up.
func (o *outbox) allowWrite() bool {
	return o.setDeadline(time.Now().Add(o.settings.limits.ClientTime))
}

func (o *outbox) setDeadline(deadline time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.failed {
		_ = o.control.SetWriteDeadline(deadline)
	}
	return !o.failed
}

// write sends bytes that the buffer counts.
func (o *outbox) write(data []byte) {
	const partBytes = 64 << 10
	defer o.server.buffers.shrink(&o.buffer, int64(len(data)))
	for part := range slices.Chunk(data, partBytes) {
		if !o.allowWrite() {
			return
		} else if _, err := o.writer.Write(part); err != nil {
			o.fail()
		}
	}
	if err := o.control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		o.fail()
	}
}

// sendWhole returns once the client has the answer, or has been given up.
func (o *outbox) sendWhole(status int, answer wire.Plain) {
	o.writer.Header().Set("Content-Type", answer.ContentType)
	o.writer.Header().Set("Content-Length", strconv.Itoa(len(answer.Body)))
	o.writer.WriteHeader(status)
	o.hold(&o.buffer, len(answer.Body)) // It is in memory already, whether or not there is room.
	o.write(answer.Body)
}

// sendEvent never waits. Calls must not overlap.
func (o *outbox) sendEvent(name string, data any) {
	event, err := spellEvent(name, data)
	if err != nil {
		o.fail()
		return
	}
	if !o.streaming {
		o.begin()
	}
	o.hold(&o.buffer, len(event))
	o.mu.Lock()
	if !o.failed {
		o.unsent = append(o.unsent, event...)
	}
	o.mu.Unlock()
	select {
	case o.stirred <- struct{}{}:
	default:
	}
}

// spellEvent needs one line for the data, since JSON escapes the ends of lines.
func spellEvent(name string, data any) (event []byte, err error) {
	line := []byte(wire.Done)
	if _, isDone := data.(string); !isDone {
		line, err = json.Marshal(data)
	}
	if name != "" {
		event = []byte("event: " + name + "\n")
	}
	return slices.Concat(event, []byte("data: "), line, []byte("\n\n")), errors.WithStack(err)
}

func (o *outbox) begin() {
	header := o.writer.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no") // nginx would gather the events.
	o.streaming, o.stirred, o.drained = true, make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(o.drained)
		for range o.stirred {
			o.mu.Lock()
			events := o.unsent
			o.unsent = nil
			o.mu.Unlock()
			o.write(events)
			o.setDeadline(time.Time{}) // In HTTP/2 it would also end a stream that waits for its next token.
		}
		o.allowWrite() // for net/http's end of the stream
	}()
}

// close waits for a stream to leave.
func (o *outbox) close() {
	if o.streaming {
		close(o.stirred)
		<-o.drained
	}
	o.server.buffers.shrink(&o.buffer, math.MaxInt64)
}
