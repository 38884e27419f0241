package core

import (
	"log/slog"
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
	name      string
	madeAt    [1]uintptr // of a root
	holds     []hold
	subs      []*ledger
	variables *variables // nil unless this manager is the isolated one
}

// hold is one array's claim on a tensor.
type hold struct {
	handle  native.Handle
	holders *atomic.Int32 // nil if it is the only one
	trace   *trace
}

// drop gives up the claim, and reports whether it was the last.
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

// reclaim frees a root manager that became unreachable while open.
func (l *ledger) reclaim() {
	slog.Warn("ndtorch: leak: a manager was never closed, so the garbage collector freed its arrays; call Close",
		"manager", l.name, "arrays", l.free(), "created", firstSite(l.madeAt[:]))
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
