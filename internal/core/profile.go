package core

import (
	"os"
	"runtime/pprof"
	"strconv"

	"go.uber.org/atomic"
)

// Profiling turns on a trace for each array made from then on.
var Profiling atomic.Bool

// ArrayProfile holds the stack that made each open array with a trace.
var ArrayProfile = pprof.NewProfile("ndtorch.arrays")

func init() {
	on, _ := strconv.ParseBool(os.Getenv("NDTORCH_PROFILE"))
	Profiling.Store(on)
}

// A trace is an array's key in the profile. The array itself will not do, since
// the profile would keep a leaked manager from the garbage collector.
type trace struct{ closedAt atomic.String }

func newTrace() *trace {
	if !Profiling.Load() {
		return nil
	}
	t := new(trace)
	ArrayProfile.Add(t, 2)
	return t
}

func (t *trace) closed() {
	if t != nil {
		t.closedAt.Store(CallSite())
	}
}

func (t *trace) end() {
	if t != nil {
		ArrayProfile.Remove(t)
	}
}

func (t *trace) describeClose() string {
	if t == nil {
		return "; set NDTORCH_PROFILE=1 to see where it was closed"
	}
	return " was closed at " + t.closedAt.Load()
}
