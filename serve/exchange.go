package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// An exchange is one request and its answer.
type exchange struct {
	server   *Server
	settings *settings // as they were at its start; its models may since have been closed
	writer   http.ResponseWriter
	control  *http.ResponseController
	request  *http.Request
	cancel   context.CancelFunc
	out      *outbox
	start    time.Time

	caller, model string
	// failStream tells a stream of an error.
	failStream func(*wire.Error)
}

func (s *Server) exchange(w http.ResponseWriter, r *http.Request, route route) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := &exchange{server: s, settings: s.current(), writer: w, control: http.NewResponseController(w), request: r, cancel: cancel, start: time.Now()}
	x.out = newOutbox(x)
	defer x.out.close()
	if r.ContentLength != 0 { // Even a body that is refused is read, by net/http.
		_ = x.control.SetReadDeadline(x.start.Add(x.settings.limits.ClientTime))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")

	answer, err := x.answer(ctx, route)
	var whole wire.Plain
	if err == nil && !x.out.streaming {
		whole, err = encode(answer)
	}
	failure := failureOf(ctx, err)
	x.record(route, failure, err)
	switch {
	case failure != nil && x.out.streaming:
		x.failStream(failure)
	case failure != nil:
		x.refuse(failure)
	case !x.out.streaming:
		x.out.sendWhole(http.StatusOK, whole)
	}
}

func (x *exchange) answer(ctx context.Context, route route) (answer any, err error) {
	if err := x.settings.checkSite(x.request); err != nil {
		return nil, err
	}
	if x.caller, err = x.settings.identify(x.request); err != nil && !route.open {
		return nil, err
	} else if err := route.checkMethod(x); err != nil {
		return nil, err
	} else if route.look != nil {
		return route.look(x)
	}
	limit := x.settings.limits.BodyBytes
	if route.upload {
		limit = x.settings.limits.UploadBytes
	}
	var held buffer
	defer x.server.buffers.shrink(&held, math.MaxInt64)
	body, err := x.readBody(&held, limit)
	if err != nil {
		return nil, err
	}
	err = x.server.work(ctx, func(ctx context.Context, s *settings) (err error) {
		answer, err = route.work(ctx, x, s, body)
		return err
	})
	return answer, err
}

// hold counts bytes that wait for the client, and reports whether there is room for them.
func (x *exchange) hold(b *buffer, bytes int) bool {
	return x.server.buffers.grow(b, int64(bytes), x.settings.limits.bufferBytes())
}

func encode(answer any) (wire.Plain, error) {
	if plain, ok := answer.(wire.Plain); ok {
		return plain, nil
	}
	body, err := json.Marshal(answer)
	return wire.Plain{ContentType: "application/json", Body: append(body, '\n')}, errors.WithStack(err)
}

func (x *exchange) refuse(failure *wire.Error) {
	switch header := x.writer.Header(); failure.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	}
	body, _ := encode(failure.Body()) // It has only strings.
	x.out.sendWhole(failure.Status, body)
}

// record logs only words of the server's own. An error's text may quote the request, so it gives where the error was made.
func (x *exchange) record(route route, failure *wire.Error, cause error) {
	status, level, took := http.StatusOK, slog.LevelInfo, time.Since(x.start)
	attrs := []slog.Attr{slog.String("route", route.pattern), slog.String("model", x.model), slog.Duration("took", took)}
	if failure != nil {
		status, attrs = failure.Status, append(attrs, slog.String("code", failure.Code))
	}
	if status == http.StatusInternalServerError {
		level, attrs = slog.LevelError, append(attrs, slog.String("origin", originOf(cause)))
	} else if route.look != nil && failure == nil {
		level = slog.LevelDebug
	}
	x.server.metrics.count(route.pattern, x.model, status, took)
	if x.settings.log != nil || level == slog.LevelError {
		cmp.Or(x.settings.log, slog.Default()).LogAttrs(x.request.Context(), level, "request", append(attrs, slog.Int("status", status))...)
	}
}
