package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Without optimization, the steps are the operators that Python ran. Print the profile itself for
// a table of their times.
func ExampleModel_Profile() {
	net, err := model.Load("testdata/exported/mlp.pt2", model.WithoutOptimization())
	if err != nil {
		log.Fatal(err)
	}
	defer net.Close()

	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	profile, err := net.Profile(context.Background(), m, m.Ones(ndarray.Float32, 1, 4))
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range profile[:2] {
		fmt.Println(step.Name, step.Operator)
	}
	// Output:
	// linear aten::linear
	// relu aten::relu
}
