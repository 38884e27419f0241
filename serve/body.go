package serve

import (
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

var errNoRoom = wire.Errorf(http.StatusTooManyRequests, "rate_limit_exceeded", "the server holds too many requests' bodies; try again shortly")

// readBody takes memory only as the bytes arrive, and counts them in b.
func (x *exchange) readBody(b *buffer, limit int64) ([]byte, error) {
	r := x.request
	tooLarge := func() error {
		return wire.Errorf(http.StatusRequestEntityTooLarge, "request_too_large", "the body has more than %d bytes; send less at a time", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	} else if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, wire.Errorf(http.StatusUnsupportedMediaType, "unsupported_encoding", "the body is encoded as %.40q; send it uncompressed", encoding)
	} else if r.Body == nil {
		return nil, nil
	}
	b.cutOff = func() { _ = x.control.SetReadDeadline(time.Now()) }
	body, err := io.ReadAll(countedReader{http.MaxBytesReader(x.writer, r.Body, limit), x, b})
	switch inTime := x.server.buffers.settle(b); {
	case !inTime || errors.Is(err, errNoRoom):
		return nil, errNoRoom
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, wire.Errorf(http.StatusRequestTimeout, "timeout", "the body took more than %v to arrive", x.settings.limits.ClientTime)
	case err != nil:
		return nil, wire.Errorf(http.StatusBadRequest, "invalid_body", "the body cannot be read: %v", err)
	}
	_ = x.control.SetReadDeadline(time.Time{})
	return body, nil
}

type countedReader struct {
	io.Reader
	exchange *exchange
	buffer   *buffer
}

func (r countedReader) Read(to []byte) (int, error) {
	n, err := r.Reader.Read(to)
	if n > 0 && !r.exchange.hold(r.buffer, n) {
		return n, errNoRoom
	}
	return n, err
}
