package ndarray

import "github.com/ndtorch/ndtorch/internal/core"

// SetProfiling turns tracking on or off for arrays made from now on, and returns
// the previous setting. NDTORCH_PROFILE=1 turns it on from the start.
//
// A tracked array is in the runtime/pprof profile "ndtorch.arrays", under the stack
// that made it, until it is closed; ErrClosed then says where that was. Tracking
// costs a few microseconds for each array.
func SetProfiling(on bool) (was bool) { return core.Profiling.Swap(on) }
