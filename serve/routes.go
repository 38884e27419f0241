package serve

import (
	"context"
	"net/http"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// A route either works on a body, in one of the server's places, or else looks something up.
type route struct {
	pattern string
	work    func(ctx context.Context, x *exchange, s *settings, body []byte) (answer any, _ error)
	look    func(x *exchange) (answer any, _ error)
	upload  bool // Its body is a form with a file.
	open    bool // It needs no API key.
}

var routes = []route{
	{pattern: "/v1/chat/completions", work: generating(wire.ParseChat)},
	{pattern: "/v1/completions", work: generating(wire.ParseCompletion)},
	{pattern: "/v1/responses", work: generating(wire.ParseResponse)},
	{pattern: "/v1/embeddings", work: embed},
	{pattern: "/v1/rerank", work: rerank},
	{pattern: "/v2/rerank", work: rerank}, // where Cohere's clients now look
	{pattern: "/v1/audio/transcriptions", work: transcribe, upload: true},
	{pattern: "/v1/models", look: listModels},
	{pattern: "/v1/models/{name...}", look: describeModel},
	{pattern: "/metrics", look: scrape},
	{pattern: "/healthz", look: health, open: true},
	{pattern: "/readyz", look: readiness, open: true},
	{pattern: "/", look: notFound},
}

func (r route) checkMethod(x *exchange) error {
	method, got := http.MethodGet, x.request.Method
	if r.work != nil {
		method = http.MethodPost
	}
	if r.pattern == "/" || got == method || got == http.MethodHead && method == http.MethodGet {
		return nil
	}
	x.writer.Header().Set("Allow", method)
	return wire.Errorf(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s, and not %.20q", method, got)
}

func notFound(x *exchange) (any, error) {
	return nil, wire.Errorf(http.StatusNotFound, "unknown_url", "there is no route %.100q; the base URL ends in /v1, which has chat/completions, "+
		"completions, responses, embeddings, rerank, audio/transcriptions and models", x.request.URL.Path)
}

func health(*exchange) (any, error) {
	return wire.Plain{ContentType: "text/plain; charset=utf-8", Body: []byte("ok\n")}, nil
}

func readiness(x *exchange) (any, error) {
	if x.server.working.Load() >= int64(x.settings.limits.Requests) {
		return nil, wire.Errorf(http.StatusServiceUnavailable, "overloaded", "the server is at its limit of requests")
	}
	return health(x)
}
