package generate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/generate"
)

func ExampleGenerator_Stream() {
	g, err := generate.Load("testdata/checkpoints/llama") // A real one comes from hub.Fetch.
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()

	request := generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello"}}, MaxTokens: 8, IgnoreEnd: true}
	for chunk, err := range g.Stream(context.Background(), request) {
		if err != nil {
			log.Print(err)
		} else if r := chunk.Result; r != nil {
			fmt.Println(len(r.Tokens), "tokens, ended by", r.Reason)
		}
	}
	// Output: 8 tokens, ended by length
}
