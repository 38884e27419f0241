// Variables shows named arrays: shared by every manager, or private to an isolated one.
package main

import (
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"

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

	// Any manager can find a shared variable by its name.
	if err := m.SetVariable("votes", m.Zeros(ndarray.Int64, 3)); err != nil {
		return err
	}
	before := m.Variable("votes")

	var group errgroup.Group
	for voter := range 100 {
		group.Go(func() error { return vote(voter % 3) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	// An isolated manager has names of its own, which are freed with it.
	tenant := m.NewSubManager(ndarray.Isolated())
	defer tenant.Close()
	if err := tenant.SetVariable("votes", tenant.Ones(ndarray.Int64, 2)); err != nil {
		return err
	}

	show("shared:", m.Variable("votes"))
	show("as read before the votes:", before) // A value that was read never changes.
	show("isolated:", tenant.Variable("votes"))

	// A shared variable outlives every manager, until it is deleted.
	return m.DeleteVariable("votes")
}

// vote adds one to a count. Updates are atomic, so none is lost.
func vote(choice int) error {
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()

	ballot := m.Eye(ndarray.Int64, 3).Select(0, choice)
	return m.UpdateVariable("votes", func(old *ndarray.NDArray) *ndarray.NDArray {
		return old.Add(ballot)
	})
}

func show(label string, a *ndarray.NDArray) {
	counts, err := ndarray.ToSlice[int](a)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(label, counts)
}
