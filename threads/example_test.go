package threads_test

import (
	"fmt"
	"os"
	"runtime"

	"github.com/ndtorch/ndtorch/threads"
)

// The presets divide the same budget in opposite ways. Pass one to engine.Init, as Config.Threads.
func Example() {
	// As in a process that was started with GOMAXPROCS=4.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer os.Setenv("GOMAXPROCS", os.Getenv("GOMAXPROCS"))
	_ = os.Setenv("GOMAXPROCS", "4")

	fmt.Println("budget:", threads.Budget())
	fmt.Printf("throughput: %+v\n", threads.Throughput())
	fmt.Printf("latency: %+v\n", threads.Latency())
	// Output:
	// budget: 4
	// throughput: {Workers:4 IntraOp:1 InterOp:0}
	// latency: {Workers:1 IntraOp:4 InterOp:0}
}
