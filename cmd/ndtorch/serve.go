package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/serve"
)

func init() { commands = append(commands, serveCommand) }

// service is one run of `ndtorch serve`.
type service struct {
	models            []string
	listen, precision string
	keysFile          string
	needsNoKeys       bool
	hosts             []string
	limits            serve.Limits
	drainTime         time.Duration
	log               *slog.Logger
}

func serveCommand() *cobra.Command {
	var s service
	cmd := &cobra.Command{
		Use:   "serve MODEL...",
		Short: "Answer OpenAI's protocol over HTTP: chat, embeddings, reranking and speech",
		Long: `Serve loads each MODEL, a checkpoint's folder or hf://OWNER/NAME, for the task that its
files tell. Requests name it as OWNER/NAME, or by its folder's name.

API keys come from --api-keys-file or from ` + keysVariable + `, with commas between them.
An address other than loopback needs some, or --no-api-keys.

SIGHUP loads the models and the keys again. SIGTERM or Ctrl-C answers the requests in flight, and exits.`,
		Example: `  ndtorch serve hf://HuggingFaceTB/SmolLM2-135M-Instruct hf://sentence-transformers/all-MiniLM-L6-v2
  ndtorch serve ./chat ./reranker ./whisper --precision int8 --listen :8080 --api-keys-file keys.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s.models, s.log = args, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			switch l := s.limits; {
			case !tensor.Precision(s.precision).Known():
				return usagef("--precision %s: name int8 or int4", s.precision)
			case min(l.Requests, l.AnswerTokens) < 0 || min(l.WorkTime, s.drainTime) < 0:
				return usagef("--max-requests, --max-tokens, --timeout and --drain-time cannot be negative")
			}
			return s.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`; port 0 is any free one")
	flags.StringVar(&s.precision, "precision", "", "quantise the weights to `int8|int4` (default float32)")
	flags.StringVar(&s.keysFile, "api-keys-file", "", "need one of the API keys in `FILE`, which has one on each line")
	flags.BoolVar(&s.needsNoKeys, "no-api-keys", false, "let anyone who can reach the address use the models")
	flags.StringSliceVar(&s.hosts, "allow-host", nil, "accept `NAME`, such as a proxy's, in a request's Host and Origin")
	flags.IntVar(&s.limits.Requests, "max-requests", 0, "refuse a request while `N` are at work (default 512)")
	flags.IntVar(&s.limits.AnswerTokens, "max-tokens", 0, "cut every answer at `N` tokens (default: at the end of the context)")
	flags.DurationVar(&s.limits.WorkTime, "timeout", 0, "end a request's work after `TIME` (default 10m)")
	flags.DurationVar(&s.drainTime, "drain-time", time.Minute, "after SIGTERM, wait up to `TIME` for the requests in flight")
	return cmd
}

// run takes the signals over from main, for which SIGHUP ends the command.
func (s *service) run(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second one kills.

	listener, err := s.bind()
	if err != nil {
		return err
	}
	defer listener.Close()
	models, err := s.load(ctx)
	if err != nil {
		return err
	}
	handler, err := serve.New(models.options...)
	if err != nil {
		models.close()
		return err
	}
	reloaded := make(chan *loadedModels)
	go func() { reloaded <- s.reloadOn(ctx, hangups, handler, models) }()
	err = s.answer(ctx, listener, handler)
	stop()
	(<-reloaded).close()
	return err
}

// bind comes before the load, so that a wrong address is told at once.
func (s *service) bind() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", s.listen)
	if err != nil {
		return nil, usagef("--listen %q: %v; give HOST:PORT, such as 127.0.0.1:8080", s.listen, err)
	}
	switch keys, err := s.readKeys(); {
	case err != nil:
		return nil, err
	case len(keys) > 0 && s.needsNoKeys:
		return nil, usagef("--no-api-keys is given, and so are API keys; leave one of them out")
	case len(keys) == 0 && !s.needsNoKeys && !address.IP.IsLoopback():
		return nil, usagef("--listen %q is open to other machines; give API keys with --api-keys-file or %s, or give --no-api-keys", s.listen, keysVariable)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, errors.Errorf("%v; give --listen another address", err)
	}
	return listener, nil
}

// answer serves until ctx ends, and then drains.
func (s *service) answer(ctx context.Context, listener net.Listener, handler http.Handler) error {
	// The handler has its own limits on bodies and answers.
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelError),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	s.log.Info("listening", "url", "http://"+listener.Addr().String()+"/v1")
	select {
	case err := <-failed:
		return errors.WithStack(err)
	case <-ctx.Done():
	}
	s.log.Info("draining")
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return errors.Errorf("some requests were cut off after %v; to wait longer, give --drain-time", s.drainTime)
	}
	return nil
}

// reloadOn reloads for each signal until ctx ends, and returns the models that are then in use.
func (s *service) reloadOn(ctx context.Context, signals <-chan os.Signal, handler *serve.Server, models *loadedModels) *loadedModels {
	for {
		select {
		case <-ctx.Done():
			return models
		case <-signals:
		}
		fresh, err := s.load(ctx)
		if err == nil {
			err = handler.Reload(fresh.options...)
		}
		if err != nil {
			fresh.close()
			s.log.Error("the reload failed, so the old models and keys stay", "error", err.Error())
			continue
		}
		models.close()
		models = fresh
		s.log.Info("reloaded")
	}
}
