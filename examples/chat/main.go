// Chat is an HTTP server that speaks OpenAI's chat completions.
//
//	go run . -model hf://HuggingFaceTB/SmolLM2-135M-Instruct -precision int8
//	curl -d '{"messages": [{"role": "user", "content": "Hello!"}]}' http://127.0.0.1:8080/v1/chat/completions
//
// SIGINT or SIGTERM stops it, once the requests in flight have their answers.
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
)

type config struct {
	model, precision, address string
	maxTokens, maxRequests    int
}

func main() {
	var c config
	flag.StringVar(&c.model, "model", "", "the checkpoint's `folder`, or hf://OWNER/NAME")
	flag.StringVar(&c.precision, "precision", "", "quantise the weights to `int8|int4`")
	flag.StringVar(&c.address, "listen", "127.0.0.1:8080", "the `address` to serve on; there is no authentication")
	flag.IntVar(&c.maxTokens, "max-tokens", 1024, "the most tokens in an answer")
	flag.IntVar(&c.maxRequests, "max-requests", 64, "how many requests may be in flight before the next gets 503")
	flag.Parse()
	if flag.NArg() > 0 || c.model == "" || c.maxTokens < 1 || c.maxRequests < 1 {
		flag.Usage()
		os.Exit(2)
	}
	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(stopping, stop) // A second signal ends the process at once.
	if err := run(stopping, c); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run(stopping context.Context, c config) (err error) {
	dir, name := c.model, filepath.Base(c.model)
	if remote, ok := strings.CutPrefix(c.model, "hf://"); ok {
		name = remote
		if dir, err = hub.Fetch(stopping, name); err != nil {
			return err
		}
	}
	generator, err := generate.Load(dir, generate.WithPrecision(model.Precision(c.precision)))
	if err != nil {
		return err
	}
	defer generator.Close()
	// A model that cannot chat is reported now, and not to each client.
	hello := generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello"}}, MaxTokens: 1}
	if _, err := generator.Generate(stopping, hello); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return errors.WithStack(err)
	}
	s := &service{generator: generator, name: name, maxTokens: c.maxTokens, slots: make(chan struct{}, c.maxRequests)}
	server := &http.Server{Handler: s.routes(), ReadTimeout: patience, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("listening", "url", "http://"+listener.Addr().String()+"/v1")
	select {
	case <-stopping.Done():
		return errors.Wrap(server.Shutdown(context.Background()), "stop")
	case err := <-failed:
		return errors.WithStack(err)
	}
}
