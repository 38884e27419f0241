package pipeline_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/pipeline"
)

func ExampleEmbedder() {
	ctx := context.Background()
	dir, err := hub.Fetch(ctx, "sentence-transformers/all-MiniLM-L6-v2")
	if err != nil {
		log.Fatal(err)
	}
	embedder, err := pipeline.LoadEmbedder(dir)
	if err != nil {
		log.Fatal(err)
	}
	defer embedder.Close()

	vectors, err := embedder.Embed(ctx, []string{"A first text.", "Another one."})
	fmt.Println(len(vectors), embedder.Dimensions(), err)
}
