package hub_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ndtorch/ndtorch/hub"
)

func ExampleFetch() {
	dir, err := hub.Fetch(context.Background(), "sentence-transformers/all-MiniLM-L6-v2")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the model is in", dir)
}

// A commit never changes, so a service that names one always gets the same model.
func ExampleWithProgress() {
	const name = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
	dir, err := hub.Fetch(context.Background(), name, hub.WithProgress(func(done, total int64) {
		fmt.Fprintf(os.Stderr, "\r%d of %d MB", done/1e6, total/1e6)
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the model is in", dir)
}
