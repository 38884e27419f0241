package main

import (
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func Example() {
	main()
	// Output:
	// shared: [34 33 33]
	// as read before the votes: [0 0 0]
	// isolated: [1 1]
}
