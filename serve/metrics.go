package serve

import (
	"bytes"
	"strconv"
	"time"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// metrics has a registry of its own. Its labels are the server's words, so no client can add a series.
type metrics struct {
	registry              *prometheus.Registry
	requests, tokens      *prometheus.CounterVec
	durations, firstToken *prometheus.HistogramVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), prometheus.CollectorFunc(s.collect))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.002, 2, 19)}, labels)
	}
	return &metrics{
		registry:   registry,
		requests:   counter("ndtorch_requests_total", "Requests that have been answered.", "route", "model", "status"),
		tokens:     counter("ndtorch_tokens_total", "Tokens of prompts, those of them that were cached, and tokens of answers.", "model", "kind"),
		durations:  histogram("ndtorch_request_duration_seconds", "From a request's start until its answer is computed.", "route", "model"),
		firstToken: histogram("ndtorch_time_to_first_token_seconds", "From a request's start to its first token.", "model"),
	}
}

func (m *metrics) count(route, model string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, model, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route, model).Observe(took.Seconds())
}

func (m *metrics) countTokens(model string, u wire.Usage) {
	m.tokens.WithLabelValues(model, "prompt").Add(float64(u.Prompt))
	m.tokens.WithLabelValues(model, "cached").Add(float64(u.Cached))
	m.tokens.WithLabelValues(model, "answer").Add(float64(u.Answer))
}

// collect gives the figures of this moment. A reload may change which there are.
func (s *Server) collect(out chan<- prometheus.Metric) {
	var labels prometheus.Labels
	gauge := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	gauge("ndtorch_requests_in_flight", "Requests that are at work, or wait for it.", s.working.Load())
	gauge("ndtorch_buffer_bytes", "Bodies, and answers that have yet to leave.", s.buffers.size())
	if e, err := engine.Get(); err == nil {
		stats := e.Stats()
		gauge("ndtorch_engine_running", "Heavy calls that have cores.", stats.Running)
		gauge("ndtorch_engine_queued", "Heavy calls that wait for cores.", stats.Queued)
		gauge("ndtorch_native_bytes", "Native memory in use.", stats.NativeBytes)
		gauge("ndtorch_native_peak_bytes", "The most native memory that has been in use.", stats.PeakNativeBytes)
	}
	const waiting, waitingHelp = "ndtorch_model_waiting", "Answers or inputs that wait for the model."
	for _, m := range s.current().models {
		labels = prometheus.Labels{"model": m.name}
		switch m := m.model.(type) {
		case *generate.Generator:
			stats := m.Stats()
			gauge(waiting, waitingHelp, stats.Waiting)
			gauge("ndtorch_model_running", "Answers that take part in each step.", stats.Running)
			gauge("ndtorch_cache_bytes", "Keys and values that the model keeps.", stats.CacheBytes)
			gauge("ndtorch_cache_in_use_bytes", "Those of them that running answers hold.", stats.CacheBytesInUse)
			gauge("ndtorch_cache_limit_bytes", "The most that it may keep.", stats.CacheLimit)
		case interface{ Stats() pipeline.Stats }:
			gauge(waiting, waitingHelp, m.Stats().Waiting)
		}
	}
}

// scrape gives a whole answer, so that it has the same limits on a slow client as any other.
func scrape(x *exchange) (any, error) {
	families, err := x.server.metrics.registry.Gather()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, errors.WithStack(err)
		}
	}
	return wire.Plain{ContentType: string(expfmt.NewFormat(expfmt.TypeTextPlain)), Body: text.Bytes()}, nil
}
