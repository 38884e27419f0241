package engine_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

// Call Init first in main, before any manager or model starts the engine with defaults.
func ExampleInit() {
	e, err := engine.Init(engine.Config{
		Threads:     threads.Config{Workers: 2, IntraOp: 1},
		MemoryLimit: 1 << 30,
		MaxQueued:   1000,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", e.Threads())

	// The settings are now fixed.
	_, err = engine.Init(engine.Config{Threads: threads.Latency()})
	fmt.Println(errors.Is(err, engine.ErrAlreadyConfigured))
	// Output:
	// {Workers:2 IntraOp:1 InterOp:1}
	// true
}

// Native memory is outside Go's heap, so runtime.MemStats does not see it.
func ExampleEngine_Stats() {
	e, err := engine.Get()
	if err != nil {
		log.Fatal(err)
	}
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}

	m.Zeros(ndarray.Float32, 1024, 1024)
	fmt.Println("open:", e.Stats().Arrays, "array,", e.Stats().NativeBytes>>20, "MiB")
	m.Close()
	fmt.Println("closed:", e.Stats().Arrays, "arrays,", e.Stats().NativeBytes>>20, "MiB")
	// Output:
	// open: 1 array, 4 MiB
	// closed: 0 arrays, 0 MiB
}
