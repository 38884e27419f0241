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
	lobby   lobby
	current atomic.Pointer[models]
}

// load reads the models, and swaps them in. If that fails, the old ones stay.
func (s *service) load(ctx context.Context) error {
	next, err := loadModels(ctx, s.config)
	if err != nil {
		return err
	}
	if old := s.current.Swap(next); old != nil {
		return old.close()
	}
	return nil
}

type request struct {
	query *string
	texts []string
}

// A task is what a route does with the models.
type task func(context.Context, *models, request) (reply, error)

func embed(ctx context.Context, m *models, r request) (reply, error) {
	vectors, err := m.embedder.Embed(ctx, r.texts)
	return reply{Embeddings: vectors}, err
}

func rerank(ctx context.Context, m *models, r request) (reply, error) {
	if r.query == nil {
		return reply{}, errors.Wrap(errRequest, `reranking also needs a "query"`)
	}
	scores, err := m.reranker.Score(ctx, *r.query, r.texts)
	return reply{Scores: scores}, err
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /embed", func(w http.ResponseWriter, r *http.Request) { s.handle(w, r, embed) })
	if s.reranker != "" {
		mux.HandleFunc("POST /rerank", func(w http.ResponseWriter, r *http.Request) { s.handle(w, r, rerank) })
	}
	mux.HandleFunc("GET /metrics", s.handleMetrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}

type reply struct {
	Embeddings [][]float32 `json:"embeddings,omitzero"`
	Scores     []float32   `json:"scores,omitzero"`
	Error      string      `json:"error,omitzero"`
}

func (s *service) handle(w http.ResponseWriter, r *http.Request, do task) {
	defer metrics.GetOrCreatePrometheusHistogram("embed_request_duration_seconds").UpdateDuration(time.Now())
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()

	status, answer := s.answer(ctx, http.MaxBytesReader(w, r.Body, maxBody), do)
	body, err := json.Marshal(answer)
	if err != nil { // JSON has no NaN.
		status, answer = failure(err)
		body, _ = json.Marshal(answer)
	}
	metrics.GetOrCreateCounter(fmt.Sprintf(`embed_requests_total{status="%d"}`, status)).Inc()
	metrics.GetOrCreateCounter("embed_texts_total").Add(len(answer.Embeddings) + len(answer.Scores))

	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}

func (s *service) answer(ctx context.Context, body io.Reader, do task) (int, reply) {
	r, err := readRequest(body)
	if err == nil {
		err = s.lobby.pass(ctx, len(r.texts))
	}
	for err == nil {
		var answer reply
		m := s.current.Load()
		if answer, err = do(ctx, m, r); err == nil {
			return http.StatusOK, answer
		} else if errors.Is(err, model.ErrClosed) && s.current.Load() != m {
			err = nil // A reload has just closed these models.
		}
	}
	return failure(err)
}

var errRequest = errors.New(`send {"texts": ["...", ...]} in UTF-8`)

func readRequest(body io.Reader) (r request, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return r, fmt.Errorf("%w: %w", err, errRequest)
	}
	var sent struct {
		Query *string
		Texts []*string
	}
	// Go's JSON decoder would replace bad bytes, and so embed another text.
	if !utf8.Valid(data) {
		return r, errors.Wrap(errRequest, "the body is in another encoding")
	}
	if err := json.Unmarshal(data, &sent); err != nil {
		return r, errors.Wrap(errRequest, err.Error())
	}
	if sent.Texts == nil || len(sent.Texts) > maxTexts {
		return r, errors.Wrapf(errRequest, `"texts" must be a list of at most %d`, maxTexts)
	}
	texts := make([]string, len(sent.Texts))
	for i, text := range sent.Texts {
		if text == nil {
			return r, errors.Wrapf(errRequest, "texts[%d] is null", i)
		}
		texts[i] = *text
	}
	return request{sent.Query, texts}, nil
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
	metrics.WriteGaugeUint64(w, "ndtorch_calls_queued", uint64(stats.Queued)+uint64(s.lobby.count()))
	metrics.WriteGaugeUint64(w, "ndtorch_models_open", uint64(stats.Models))
	metrics.WriteGaugeUint64(w, "ndtorch_arrays_open", uint64(stats.Arrays))
	metrics.WriteGaugeUint64(w, "ndtorch_native_bytes", uint64(stats.NativeBytes))
}
