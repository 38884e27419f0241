package native

import (
	"time"

	"go.uber.org/atomic"
)

// A brief call takes about a microsecond, and does not queue. But if the kernel
// suspends its thread, Go starts another for the next goroutine, and keeps that
// for good. On a busy machine threads would so pile up, unless the calls in
// flight are bounded. The bound is above GOMAXPROCS, so it is met only then.
var (
	briefCalls atomic.Int32
	briefLimit int32 // set by Start
)

// enterBrief polls, because a queue would hand each free place to a goroutine
// that is not running, and make every later call wait.
func enterBrief() {
	for pause := 50 * time.Microsecond; briefCalls.Inc() > briefLimit; pause = min(2*pause, 10*time.Millisecond) {
		briefCalls.Dec()
		time.Sleep(pause)
	}
}

// RunBrief is Run for a call that is too short to be worth a queue.
func (e Entry) RunBrief(request Request, buffer []uint64) (Reply, error) {
	enterBrief()
	reply, err := e.Run(request, buffer)
	briefCalls.Dec()
	return reply, err
}

// Release drops one reference to each handle, in one cgo call.
func Release(handles ...Handle) {
	if len(handles) > 0 {
		enterBrief()
		release(handles)
		briefCalls.Dec()
	}
}
