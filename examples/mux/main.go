// Command mux serves OpenAI's routes beside a route of its own, which uses the same model.
//
//	go run ./examples/mux
//	curl -d '{"input": "Hello"}' http://127.0.0.1:8080/ai/v1/embeddings
//	curl 'http://127.0.0.1:8080/alike?a=cat&b=kitten'
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := hub.Fetch(context.Background(), "sentence-transformers/all-MiniLM-L6-v2")
	if err != nil {
		return err
	}
	embedder, err := pipeline.LoadEmbedder(dir)
	if err != nil {
		return err
	}
	defer embedder.Close()
	mux, err := routes(embedder)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Println("listening on", server.Addr)
	return server.ListenAndServe()
}

func routes(embedder *pipeline.Embedder) (*http.ServeMux, error) {
	ai, err := serve.New(serve.WithEmbedder("minilm", embedder))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/ai/", http.StripPrefix("/ai", ai))
	mux.HandleFunc("GET /alike", func(w http.ResponseWriter, r *http.Request) {
		vectors, err := embedder.Embed(r.Context(), []string{r.FormValue("a"), r.FormValue("b")})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		var cosine float32 // This model's vectors have a length of 1.
		for i, x := range vectors[0] {
			cosine += x * vectors[1][i]
		}
		fmt.Fprintf(w, "%.3f\n", cosine)
	})
	return mux, nil
}
