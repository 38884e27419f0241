package serve

import (
	"sync"
	"time"
)

// buffers counts the bytes that are held for clients: bodies, and answers that have yet to leave. When they
// are too many, the clients that the server has waited for longest are cut off, so a stalled one keeps nobody out.
type buffers struct {
	mu      sync.Mutex
	bytes   int64
	waiting map[*buffer]time.Time // since when
}

// A buffer is one exchange's share.
type buffer struct {
	bytes int64
	// cutOff fails its reads and writes. It is not called once the buffer is settled or empty.
	cutOff func()
	cut    bool
}

// grace is how long a client may be waited for without risk.
const grace = time.Second

// grow adds bytes to a buffer that waits for its client, and reports whether all buffers are then within a limit.
func (all *buffers) grow(b *buffer, bytes, limit int64) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if b.cut {
		return false
	}
	if all.waiting == nil {
		all.waiting = map[*buffer]time.Time{}
	}
	if _, waits := all.waiting[b]; !waits {
		all.waiting[b] = time.Now()
	}
	b.bytes += bytes
	all.bytes += bytes
	for all.bytes > limit {
		slowest := all.slowest()
		if slowest == nil {
			return false
		}
		slowest.cut = true
		slowest.cutOff()
		all.take(slowest, slowest.bytes)
	}
	return !b.cut
}

// slowest returns nil if none has had its grace.
func (all *buffers) slowest() (slowest *buffer) {
	earliest := time.Now().Add(-grace)
	for b, since := range all.waiting {
		if since.Before(earliest) {
			slowest, earliest = b, since
		}
	}
	return slowest
}

// settle keeps a buffer's bytes, which no longer wait for the client. It reports whether that was in time.
func (all *buffers) settle(b *buffer) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.waiting, b)
	return !b.cut
}

// shrink takes up to so many bytes from a buffer.
func (all *buffers) shrink(b *buffer, bytes int64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.take(b, min(bytes, b.bytes))
}

func (all *buffers) take(b *buffer, bytes int64) {
	b.bytes -= bytes
	all.bytes -= bytes
	if b.bytes == 0 {
		delete(all.waiting, b)
	}
}

func (all *buffers) size() int64 {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.bytes
}
