// Extract fills a struct from each of some texts.
//
//	go run ./examples/extract "Invoice 1042 from Harbor Tools, dated 2026-03-04. Total due: 310.50 EUR."
//
// The model can write nothing but JSON that fits the struct.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
)

type invoice struct {
	Number   string  `json:"invoice_number"`
	Vendor   string  `json:"vendor"`
	Total    float64 `json:"total"`
	Currency string  `json:"currency"`
}

func main() {
	name := flag.String("model", "HuggingFaceTB/SmolLM2-360M-Instruct", "a checkpoint's name")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: extract [-model NAME] TEXT...")
	}
	dir, err := hub.Fetch(context.Background(), *name)
	if err != nil {
		log.Fatal(err)
	}
	if err := extract(context.Background(), os.Stdout, dir, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func extract(ctx context.Context, out io.Writer, dir string, texts []string) error {
	g, err := generate.Load(dir, generate.WithPrecision(model.Int8))
	if err != nil {
		return err
	}
	defer g.Close()

	invoices := make([]invoice, len(texts))
	var callers errgroup.Group // Requests that run together share the network's steps.
	callers.SetLimit(16)
	for i, text := range texts {
		callers.Go(func() (err error) {
			invoices[i], err = generate.Into[invoice](ctx, g, generate.Request{
				Messages:  []generate.Message{{Role: "user", Content: text}},
				MaxTokens: 200,
				CacheKey:  "invoices", // What the prompts have in common is computed once.
			})
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	for _, v := range invoices {
		fmt.Fprintf(out, "%q from %q: %.2f in %q\n", v.Number, v.Vendor, v.Total, v.Currency)
	}
	return nil
}
