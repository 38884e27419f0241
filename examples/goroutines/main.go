// Goroutines gives each goroutine a manager of its own. All of them read one
// long-lived array, without a lock or a copy, and each frees its own work.
package main

import (
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/ndarray"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()

	names := []string{"black", "white", "red", "green", "blue"}
	palette := ndarray.FromSlice(m, []float32{
		0, 0, 0,
		255, 255, 255,
		255, 0, 0,
		0, 255, 0,
		0, 0, 255,
	}, len(names), 3)

	colors := [][]float32{{200, 30, 40}, {20, 20, 30}, {40, 90, 230}, {240, 230, 220}}
	found := make([]int, len(colors))
	var group errgroup.Group
	for i, color := range colors {
		group.Go(func() (err error) {
			found[i], err = nearest(palette, color)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, color := range colors {
		fmt.Println(color, "is nearest to", names[found[i]])
	}

	e, err := engine.Get()
	if err != nil {
		return err
	}
	fmt.Println("arrays still open:", e.Stats().Arrays) // Just the palette.
	return nil
}

// nearest returns the row of table that is closest to point.
func nearest(table *ndarray.NDArray, point []float32) (int, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return 0, err
	}
	defer m.Close()

	// A result belongs to the newest manager among its operands, so all of these are freed with m.
	distances := table.Sub(ndarray.FromSlice(m, point)).Square().Sum(1)
	// An error anywhere in the chain comes out of the read.
	return ndarray.Item[int](distances.ArgMin(0))
}
