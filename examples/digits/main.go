// Digits reads handwritten digits from many goroutines that share one model,
// and prints some predictions, the accuracy and the throughput.
//
// train.py made the model. The digits are from "Optical Recognition of
// Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
// Repository, CC BY 4.0).
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

//go:embed digits.pt heldout.csv
var files embed.FS

type prediction struct {
	digit      int
	confidence float32
}

func main() {
	callers := flag.Int("callers", 256, "goroutines that share the model")
	rounds := flag.Int("rounds", 200, "times that each digit is read")
	flag.Parse()
	log.SetFlags(0)
	if *callers < 1 || *rounds < 1 {
		log.Fatal("-callers and -rounds must be at least 1")
	}
	if err := run(context.Background(), os.Stdout, *callers, *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, callers, rounds int) error {
	samples, err := readSamples()
	if err != nil {
		return err
	}
	eng, err := engine.Get()
	if err != nil {
		return err
	}
	net, err := model.LoadFS(files, "digits.pt")
	if err != nil {
		return err
	}
	defer net.Close()

	predictions := make([]prediction, rounds*len(samples))
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for caller := range callers {
		group.Go(func() (err error) {
			for i := caller; i < len(predictions) && err == nil; i += callers {
				predictions[i], err = classify(ctx, net, samples[i%len(samples)].pixels)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	elapsed := time.Since(start)

	right := 0
	for i, s := range samples {
		if predictions[i].digit == s.label {
			right++
		}
	}
	draw(out, samples[:4], predictions)
	fmt.Fprintf(out, "Accuracy:   %.1f%% (%d of %d digits that training never saw)\n",
		100*float64(right)/float64(len(samples)), right, len(samples))
	fmt.Fprintf(out, "Throughput: %.0f predictions/s (%d calls from %d goroutines)\n",
		float64(len(predictions))/elapsed.Seconds(), len(predictions), callers)
	fmt.Fprintf(out, "Engine:     libtorch %s, %d workers\n", eng.TorchVersion(), eng.Threads().Workers)
	return nil
}

// classify is one request: its manager frees every array that it makes.
func classify(ctx context.Context, net *model.Model, pixels []float32) (prediction, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return prediction{}, err
	}
	defer m.Close()

	logits, err := net.Predict(ctx, m, ndarray.FromSlice(m, pixels, 1, len(pixels)))
	if err != nil {
		return prediction{}, err
	}
	scores, err := ndarray.ToSlice[float32](logits.Array().Softmax(-1))
	if err != nil {
		return prediction{}, err
	}
	best := slices.Max(scores)
	return prediction{digit: slices.Index(scores, best), confidence: best}, nil
}
