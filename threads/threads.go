// Package threads says how many calls run at once, and with how many threads each.
//
// The zero Config suits most programs: a lone call gets every core, and under
// load each call gets one. Pass another to engine.Init before any other use of
// ndtorch.
package threads

import (
	"io/fs"
	"os"
	"runtime"
)

// Config holds the thread counts. They are fixed when the engine starts.
type Config struct {
	// Workers is the most heavy calls that run at once.
	// 0 means Budget(), or Budget()/IntraOp where IntraOp is set.
	Workers int
	// IntraOp is the most threads in one call.
	// 0 means Budget(), or Budget()/Workers where Workers is set.
	IntraOp int
	// InterOp is the size of the pool that runs TorchScript's forked tasks. 0 means 1.
	InterOp int
}

// Budget returns the CPUs that this process may use. That is GOMAXPROCS, and
// unless that variable is set, no more than a container's quota, rounded up.
func Budget() int { return budget(os.DirFS("/")) }

// budget reads the quota because Go never chooses fewer than 2. Our threads spin as they wait
// for each other, so two of them would spend one CPU's time on waiting.
func budget(root fs.FS) int {
	if os.Getenv("GOMAXPROCS") != "" {
		return runtime.GOMAXPROCS(0)
	}
	return min(runtime.GOMAXPROCS(0), quota(root))
}

// Throughput runs Budget() calls at once, each on one thread.
func Throughput() Config { return Config{Workers: Budget(), IntraOp: 1} }

// Latency runs one call at a time, on Budget() threads.
func Latency() Config { return Config{Workers: 1, IntraOp: Budget()} }
