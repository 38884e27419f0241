package serve

import (
	"context"
	"io"
	"net"
	"net/http"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// Client returns a client that reaches the server inside the process, with no socket. Its requests go there whatever
// their URL's scheme and host, so any base URL that ends in /v1 will do. Streams, cancellation, keys and limits are as over a network.
func (s *Server) Client() *http.Client {
	dial := func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		_ = (&http.Server{Handler: s}).Serve(&oneConnection{far, far.LocalAddr()}) // It returns at once, and the connection goes on.
		return &clientEnd{Conn: near}, nil
	}
	// A connection costs next to nothing, and one that is not kept leaves no goroutine behind.
	return &http.Client{Transport: &http.Transport{DialContext: dial, DialTLSContext: dial, DisableKeepAlives: true, DisableCompression: true}}
}

// clientEnd drops what the server no longer reads. The server may refuse a request before its body has ended,
// and the client would then report its failed write in place of that answer.
type clientEnd struct {
	net.Conn
	closed atomic.Bool
}

func (c *clientEnd) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if errors.Is(err, io.ErrClosedPipe) && !c.closed.Load() {
		return len(data), nil
	}
	return n, err
}

func (c *clientEnd) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// oneConnection is a listener that closes after its first.
type oneConnection struct {
	next    net.Conn
	address net.Addr
}

func (l *oneConnection) Accept() (net.Conn, error) {
	conn := l.next
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.next = nil
	return conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.address }
