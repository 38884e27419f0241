package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/VictoriaMetrics/metrics"
	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/model"
)

const (
	maxBody  = 1 << 20
	maxTexts = 256

	// statusClientLeft is only ever seen in the metrics.
	statusClientLeft = 499
)

type service struct {
	config
	engine  *engine.Engine
	current atomic.Pointer[encoder]
}

// load reads the model's folder, and swaps it in. If that fails, the old model stays.
func (s *service) load() error {
	next, err := loadEncoder(s.folder, model.WithBatching(maxRows, s.batchWait))
	if err != nil {
		return err
	}
	if old := s.current.Swap(next); old != nil {
		return old.net.Close() // It waits for the calls in flight.
	}
	return nil
}

// embed starts again if a reload closes the model under it, so a reply never mixes two models.
func (s *service) embed(ctx context.Context, texts []string) ([][]float32, error) {
	for {
		e := s.current.Load()
		vectors, err := e.embed(ctx, texts)
		if !errors.Is(err, model.ErrClosed) || s.current.Load() == e {
			return vectors, err
		}
	}
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /embed", s.handleEmbed)
	mux.HandleFunc("GET /metrics", s.handleMetrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}

type reply struct {
	Embeddings [][]float32 `json:"embeddings,omitzero"`
	Error      string      `json:"error,omitzero"`
}

func (s *service) handleEmbed(w http.ResponseWriter, r *http.Request) {
	defer metrics.GetOrCreatePrometheusHistogram("embed_request_duration_seconds").UpdateDuration(time.Now())
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()

	status, answer := s.answer(ctx, http.MaxBytesReader(w, r.Body, maxBody))
	body, err := json.Marshal(answer)
	if err != nil { // JSON has no NaN.
		status, answer = failure(err)
		body, _ = json.Marshal(answer)
	}
	metrics.GetOrCreateCounter(fmt.Sprintf(`embed_requests_total{status="%d"}`, status)).Inc()
	metrics.GetOrCreateCounter("embed_texts_total").Add(len(answer.Embeddings))

	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}

func (s *service) answer(ctx context.Context, body io.Reader) (int, reply) {
	texts, err := readTexts(body)
	if err != nil {
		return failure(err)
	}
	vectors, err := s.embed(ctx, texts)
	if err != nil {
		return failure(err)
	}
	return http.StatusOK, reply{Embeddings: vectors}
}

var errRequest = errors.New(`send {"texts": ["...", ...]} in UTF-8`)

func readTexts(body io.Reader) ([]string, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", err, errRequest)
	}
	var request struct{ Texts []*string }
	// Go's JSON decoder would replace bad bytes, and so embed another text.
	if !utf8.Valid(data) {
		return nil, errors.Wrap(errRequest, "the body is in another encoding")
	}
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, errors.Wrap(errRequest, err.Error())
	}
	if request.Texts == nil || len(request.Texts) > maxTexts {
		return nil, errors.Wrapf(errRequest, `"texts" must be a list of at most %d`, maxTexts)
	}
	texts := make([]string, len(request.Texts))
	for i, text := range request.Texts {
		if text == nil {
			return nil, errors.Wrapf(errRequest, "texts[%d] is null", i)
		}
		texts[i] = *text
	}
	return texts, nil
}

// failure says what a client may know of an error.
func failure(err error) (int, reply) {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge, reply{Error: fmt.Sprintf("the body is over %d bytes; send fewer texts", maxBody)}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout, reply{Error: "the body did not arrive in time"}
	case errors.Is(err, errRequest):
		return http.StatusBadRequest, reply{Error: err.Error()}
	case errors.Is(err, engine.ErrBusy), errors.Is(err, engine.ErrOutOfMemory):
		return http.StatusServiceUnavailable, reply{Error: "the service is busy; try again"}
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout, reply{Error: "the request ran out of time; send fewer texts, or try again"}
	case errors.Is(err, context.Canceled):
		return statusClientLeft, reply{}
	}
	slog.Error("request failed", "error", err.Error())
	return http.StatusInternalServerError, reply{Error: "internal error"}
}

func (s *service) handleMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	metrics.WritePrometheus(w, true)
	stats := s.engine.Stats()
	metrics.WriteGaugeUint64(w, "ndtorch_calls_running", uint64(stats.Running))
	metrics.WriteGaugeUint64(w, "ndtorch_calls_queued", uint64(stats.Queued))
	metrics.WriteGaugeUint64(w, "ndtorch_models_open", uint64(stats.Models))
	metrics.WriteGaugeUint64(w, "ndtorch_arrays_open", uint64(stats.Arrays))
	metrics.WriteGaugeUint64(w, "ndtorch_native_bytes", uint64(stats.NativeBytes))
}
