package serve

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// statusLeft is nginx's status for a client that did not wait. Only logs and metrics are likely to see it.
const statusLeft = 499

// failureOf returns what a client is told of an error, or nil for nil.
func failureOf(ctx context.Context, err error) *wire.Error {
	var failure *wire.Error
	if err == nil || errors.As(err, &failure) {
		return failure
	}
	status, code := http.StatusInternalServerError, "internal_error"
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		status, code = http.StatusGatewayTimeout, "timeout"
	case ctx.Err() != nil:
		status, code = statusLeft, "cancelled"
	case errors.Is(err, generate.ErrTooLong), errors.Is(err, pipeline.ErrTooLong), errors.Is(err, chat.ErrTooLong):
		status, code = http.StatusBadRequest, "context_length_exceeded"
	case errors.Is(err, generate.ErrInvalidRequest), errors.As(err, new(network.BadInput)), errors.As(err, new(chat.Invalid)):
		status, code = http.StatusBadRequest, "invalid_value"
	case errors.Is(err, engine.ErrBusy):
		status, code = http.StatusServiceUnavailable, "overloaded"
	case errors.Is(err, engine.ErrOutOfMemory):
		status, code = http.StatusServiceUnavailable, "out_of_memory"
	case errors.Is(err, model.ErrClosed):
		status, code = http.StatusServiceUnavailable, "model_closed"
	}
	return &wire.Error{Status: status, Code: code, Message: strings.TrimPrefix(strings.TrimPrefix(err.Error(), "generate: "), "pipeline: ")}
}

// originOf returns the function and the line that made the innermost error with a stack.
func originOf(err error) (origin string) {
	for ; err != nil; err = errors.Unwrap(err) {
		if traced, ok := err.(interface{ StackTrace() errors.StackTrace }); ok && len(traced.StackTrace()) > 0 {
			origin = fmt.Sprintf("%n (%[1]v)", traced.StackTrace()[0])
		}
	}
	return origin
}
