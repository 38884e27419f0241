// Command langchain gives langchaingo a model that runs in its own process.
//
//	go run -C examples/langchain . "Name three colours."
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/openai"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/serve"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: langchain QUESTION")
	}
	ctx := context.Background()
	dir, err := hub.Fetch(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct")
	if err == nil {
		err = ask(ctx, os.Stdout, dir, os.Args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println()
}

func ask(ctx context.Context, out io.Writer, dir, question string) error {
	g, err := generate.Load(dir)
	if err != nil {
		return err
	}
	defer g.Close()
	server, err := serve.New(serve.WithGenerator("local", g))
	if err != nil {
		return err
	}
	// No request leaves the process, whatever its URL. The framework insists on a token, and any will do.
	llm, err := openai.New(openai.WithHTTPClient(server.Client()), openai.WithBaseURL("http://local/v1"), openai.WithModel("local"), openai.WithToken("unused"))
	if err != nil {
		return err
	}
	show := func(_ context.Context, text []byte) error {
		_, err := out.Write(text)
		return err
	}
	_, err = llms.GenerateFromSinglePrompt(ctx, llm, question, llms.WithMaxTokens(200), llms.WithTemperature(0), llms.WithStreamingFunc(show))
	return err
}
