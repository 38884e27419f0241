package threads_test

import (
	"fmt"
	"runtime"

	"github.com/ndtorch/ndtorch/threads"
)

// The presets divide the same budget in opposite ways. Pass one to engine.Init, as Config.Threads.
func Example() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4)) // As in a container with four CPUs.

	fmt.Println("budget:", threads.Budget())
	fmt.Printf("throughput: %+v\n", threads.Throughput())
	fmt.Printf("latency: %+v\n", threads.Latency())
	// Output:
	// budget: 4
	// throughput: {Workers:4 IntraOp:1 InterOp:0}
	// latency: {Workers:1 IntraOp:4 InterOp:0}
}
