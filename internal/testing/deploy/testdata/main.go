// A user's program: it predicts with the model in its first argument, and lists
// the files that it has mapped.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

func main() {
	m, err := ndarray.NewManager()
	check(err)
	defer m.Close()
	net, err := model.Load(os.Args[1])
	check(err)
	defer net.Close()

	var pixels []float32
	for _, arg := range os.Args[2:] {
		pixel, err := strconv.Atoi(arg)
		check(err)
		pixels = append(pixels, float32(pixel))
	}
	out, err := net.Predict(context.Background(), m, ndarray.FromSlice(m, pixels, 1, len(pixels)))
	check(err)
	digit, err := ndarray.Item[int64](out.Array().ArgMax(-1))
	check(err)
	fmt.Println("digit", digit)

	// These reach MKL's matrix and vector kernels, which it opens only now.
	zeros := m.Zeros(ndarray.Float32, 512, 512)
	check(zeros.MatMul(zeros).Erf().Err())
	maps, err := os.ReadFile("/proc/self/maps")
	check(err)
	fmt.Print(string(maps))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
