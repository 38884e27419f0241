package main

import (
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func Example() {
	main()
	// Output:
	// [200 30 40] is nearest to red
	// [20 20 30] is nearest to black
	// [40 90 230] is nearest to blue
	// [240 230 220] is nearest to white
	// arrays still open: 1
}
