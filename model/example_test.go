package model_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Load a model once. Give each request a manager, which frees its inputs and outputs.
func Example() {
	net, err := model.Load("testdata/exported/mlp.pt2")
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()

	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	out, err := net.Predict(context.Background(), m, ndarray.FromSlice(m, []float32{0.887, 0.055, 0.688, 1.233}, 1, 4))
	if err != nil {
		log.Fatal(err)
	}
	chances, err := ndarray.ToSlice[float32](out.Array().Softmax(1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", chances)
	// Output: [0.34 0.29 0.37]
}

// Any fs.FS will do, such as an embed.FS that puts the model inside the program.
func ExampleLoadFS() {
	net, err := model.LoadFS(os.DirFS("testdata"), "exported/mlp.pt2")
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()

	signature := net.Signature()
	input, output := signature.Inputs[0], signature.Outputs[0]
	fmt.Println(input.Name, input.DType, input.Shape, "->", output.DType, output.Shape)
	// Output: input float32 [-1 4] -> float32 [-1 3]
}

// Callers send one row each, and get one back. The model sees up to 32 at a time.
func ExampleWithBatching() {
	net, err := model.Load("testdata/exported/mlp.pt2", model.WithBatching(32, time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()

	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			m, err := ndarray.NewManager()
			if err != nil {
				log.Fatal(err)
			}
			defer m.Close()
			out, err := net.Predict(context.Background(), m, m.Randn(ndarray.Float32, 1, 4))
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(out.Array().Shape())
		})
	}
	callers.Wait()
	// Output:
	// [1 3]
	// [1 3]
	// [1 3]
}

// A call gives up when its context ends.
func ExampleModel_Predict_deadline() {
	net, err := model.Load("testdata/exported/mlp.pt2")
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	_, err = net.Predict(ctx, m, m.Zeros(ndarray.Float32, 1, 4))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}

// This model counts its calls in a buffer, and returns the count first in a tuple.
func ExampleModel_Clone() {
	net, err := model.Load("testdata/exported/counter.pt2")
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()
	clone, err := net.Clone()
	if err != nil {
		log.Fatal(err)
	}
	defer clone.Close()
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	for _, each := range []*model.Model{net, net, clone} {
		out, err := each.Predict(context.Background(), m, m.Zeros(ndarray.Float32, 2))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(ndarray.Item[int](out.Index(0).Array()))
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 1 <nil>
}
