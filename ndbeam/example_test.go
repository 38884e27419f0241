package ndbeam_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/direct" //nolint:staticcheck // Unlike Prism, it opens no port.

	"github.com/ndtorch/ndtorch/ndbeam"
)

func printScores(row ndbeam.Row) error {
	scores, err := ndbeam.Values[float32](row.Tensors[0])
	fmt.Println(row.ID, "has", len(scores), "scores")
	return err
}

func printFailure(failure ndbeam.Failure) { fmt.Println(failure.ID, "was refused") }

func init() {
	register.Function1x1(printScores)
	register.Function1x0(printFailure)
}

func ExamplePredict() {
	p, s := beam.NewPipelineWithRoot()
	rows := beam.Create(s,
		ndbeam.Row{ID: "first", Tensors: []ndbeam.Tensor{ndbeam.NewTensor([]float32{1, 2, 3, 4})}},
		ndbeam.Row{ID: "second", Tensors: []ndbeam.Tensor{ndbeam.NewTensor([]float32{5, 6, 7, 8})}},
		ndbeam.Row{ID: "short", Tensors: []ndbeam.Tensor{ndbeam.NewTensor([]float32{9})}},
	)
	results, failures := ndbeam.Predict(s, ndbeam.Config{Path: "../model/testdata/exported/mlp.pt2"}, rows)
	beam.ParDo0(s, printScores, results)
	beam.ParDo0(s, printFailure, failures)

	if _, err := direct.Execute(context.Background(), p); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// first has 3 scores
	// second has 3 scores
	// short was refused
}
