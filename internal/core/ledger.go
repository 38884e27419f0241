package core

import (
	"cmp"
	"log/slog"
	"runtime"
	"strconv"
	"sync"

	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/native"
)

// A ledger lists what a manager holds in native memory. It points at neither
// the manager nor its arrays, so the garbage collector can find those
// unreachable and leave the ledger to free what they held.
type ledger struct {
	sync.Mutex
	name       string
	madeAt     string  // of a root, when profiling
	firstHolds [4]hold // backs holds, up to that many
	holds      []hold
	subs       []*ledger
	variables  *variables // nil unless this manager is the isolated one
}

// hold is one array's claim on a tensor.
type hold struct {
	handle  native.Handle
	holders *atomic.Int32 // nil if it is the only one
	trace   *trace
}

// drop gives up the claim, and reports whether that leaves a tensor to release.
func (h hold) drop() bool {
	h.trace.end()
	return h.holders == nil || h.holders.Dec() == 0
}

func (l *ledger) String() string {
	if l.name == "" {
		return "manager"
	}
	return "manager " + strconv.Quote(l.name)
}

// A watcher is reachable only through one open root manager, so it is collected
// when that is. Watchers are reused because registering a cleanup takes one of
// the runtime's global locks, and would be a tenth of a small model's request.
type watcher struct{ ledger *atomic.Pointer[ledger] }

var watchers = sync.Pool{New: func() any {
	w := &watcher{new(atomic.Pointer[ledger])}
	runtime.AddCleanup(w, func(watched *atomic.Pointer[ledger]) {
		if l := watched.Load(); l != nil {
			l.reclaim()
		}
	}, w.ledger)
	return w
}}

func watch(l *ledger) *watcher {
	w := watchers.Get().(*watcher)
	w.ledger.Store(l)
	return w
}

func (w *watcher) stop() {
	if w != nil {
		w.ledger.Store(nil)
		watchers.Put(w)
	}
}

// reclaim frees a root manager that became unreachable while open.
func (l *ledger) reclaim() {
	slog.Warn("ndtorch: leak: a manager was never closed, so the garbage collector freed its arrays; call Close",
		"manager", l.name, "arrays", l.free(), "created", cmp.Or(l.madeAt, "set NDTORCH_PROFILE=1 to see"))
}

func (l *ledger) free() (arrays int) {
	l.Lock()
	defer l.Unlock()
	for _, h := range l.holds {
		if h.drop() {
			native.Release(h.handle)
		}
	}
	for _, sub := range l.subs {
		arrays += sub.free()
	}
	l.variables.close()
	Open.Arrays.Sub(int64(len(l.holds)))
	Open.Managers.Dec()
	return arrays + len(l.holds)
}
