// Tools lets a model call a Go function, and answer from its result.
//
//	go run ./examples/tools "How many bolts are in stock?"
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
)

var stock = map[string]int{"bolts": 412, "nuts": 96, "washers": 0}

var countStock = generate.Tool{
	Name:        "count_stock",
	Description: "Returns how many of an item are in the warehouse.",
	Parameters: json.RawMessage(`{"type": "object", "properties": {"item": {"type": "string", "enum": ["bolts", "nuts", "washers"]}},
		"required": ["item"], "additionalProperties": false}`),
}

// run needs no check of the name or the item, since the model cannot write a call that the tools do not allow.
func run(call generate.ToolCall) (string, error) {
	var arguments struct{ Item string }
	err := json.Unmarshal(call.Arguments, &arguments)
	return fmt.Sprintf("%d %s are in stock.", stock[arguments.Item], arguments.Item), err
}

func main() {
	name := flag.String("model", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "a checkpoint's name")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: tools [-model NAME] QUESTION")
	}
	dir, err := hub.Fetch(context.Background(), *name)
	if err != nil {
		log.Fatal(err)
	}
	if err := ask(context.Background(), os.Stdout, dir, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

// mostRounds keeps a model from calling tools for ever.
const mostRounds = 4

func ask(ctx context.Context, out io.Writer, dir, question string) error {
	g, err := generate.Load(dir, generate.WithPrecision(model.Int8))
	if err != nil {
		return err
	}
	defer g.Close()

	r := generate.Request{
		Messages:  []generate.Message{{Role: "user", Content: question}},
		Tools:     []generate.Tool{countStock},
		MaxTokens: 200,
		CacheKey:  "me", // Each round computes only what is new.
	}
	for round := 1; ; round++ {
		if round == mostRounds {
			r.ToolChoice = "none"
		}
		answer, err := g.Generate(ctx, r)
		if err != nil {
			return err
		}
		if len(answer.ToolCalls) == 0 {
			fmt.Fprintf(out, "%q\n", answer.Text)
			return nil
		}
		r.Messages = append(r.Messages, generate.Message{Role: "assistant", Content: answer.Text, ToolCalls: answer.ToolCalls})
		for _, call := range answer.ToolCalls {
			result, err := run(call)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%s %s: %s\n", call.Name, call.Arguments, result)
			r.Messages = append(r.Messages, generate.Message{Role: "tool", Content: result, ToolCallID: call.ID})
		}
	}
}
