// Embed is an HTTP service that turns texts into vectors, and ranks them for a query.
//
//	go run . -model hf://sentence-transformers/all-MiniLM-L6-v2
//	curl -d '{"texts": ["Hello, world."]}' http://127.0.0.1:8080/embed
//
// SIGHUP reloads the models. SIGINT or SIGTERM stops the service, once
// the requests in flight have their answers.
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
)

type config struct {
	embedder, reranker string
	address            string
	timeout, batchWait time.Duration
	maxQueued          int
}

func main() {
	var c config
	flag.StringVar(&c.embedder, "model", "minilm", "the embedder's `folder`, or hf://OWNER/NAME")
	flag.StringVar(&c.reranker, "reranker", "", "a cross-encoder's `folder`, or hf://OWNER/NAME, to serve /rerank with")
	flag.StringVar(&c.address, "listen", "127.0.0.1:8080", "the `address` to serve on; there is no authentication")
	flag.DurationVar(&c.timeout, "timeout", 10*time.Second, "how long a request may take before it gets 504")
	flag.DurationVar(&c.batchWait, "batch-wait", time.Millisecond, "how long a request waits for others to batch with")
	flag.IntVar(&c.maxQueued, "max-queued", 256, "how many requests may wait before the next gets 503; 0 for any number")
	flag.Parse()
	if flag.NArg() > 0 || c.timeout <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(c); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run(c config) error {
	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)

	e, err := engine.Init(engine.Config{MaxQueued: c.maxQueued})
	if err != nil {
		return err
	}
	s := &service{config: c, engine: e, lobby: lobby{wait: c.batchWait, most: c.maxQueued}}
	if err := s.load(stopping); err != nil {
		return err
	}
	defer func() { _ = s.current.Load().close() }()

	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return err
	}
	// The margin leaves time to tell a client that its request ran out.
	limit := c.timeout + 5*time.Second
	server := &http.Server{Handler: s.routes(), ReadTimeout: limit, WriteTimeout: limit + time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("listening", "url", "http://"+listener.Addr().String(), "pid", os.Getpid())

	for {
		select {
		case <-reloads:
			if err := s.load(stopping); err != nil {
				metrics.GetOrCreateCounter(`embed_reloads_total{result="failed"}`).Inc()
				slog.Error("reload failed, so the old model stays", "error", err.Error())
			} else {
				metrics.GetOrCreateCounter(`embed_reloads_total{result="ok"}`).Inc()
				slog.Info("reloaded")
			}
		case <-stopping.Done():
			stop() // A second signal ends the process at once.
			slog.Info("stopping")
			ctx, cancel := context.WithTimeout(context.Background(), 2*limit)
			defer cancel()
			return errors.Wrap(server.Shutdown(ctx), "stop")
		case err := <-failed:
			return err
		}
	}
}
