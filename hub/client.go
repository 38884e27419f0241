package hub

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pkg/errors"
)

const maxRedirects = 10

var errRedirects = errors.New("too many redirects")

// A client makes the requests for one model.
type client struct {
	settings
	repo, token string
	address     string // the endpoint without its password, for messages
}

func newClient(s settings, repo string) (*client, error) {
	endpoint, err := url.Parse(s.endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.Errorf("HF_ENDPOINT is not a web address; write it like %s", publicHub)
	}
	token, err := readToken()
	return &client{s, repo, token, endpoint.Redacted()}, err
}

func (c *client) url(revision, name string) string {
	return c.endpoint + "/" + c.repo + "/resolve/" + url.PathEscape(revision) + "/" + (&url.URL{Path: name}).EscapedPath()
}

// send makes one request, and fails if the server is ever silent for longer than
// patience. An error status is an error. The caller closes the body.
func (c *client) send(ctx context.Context, method, address, byteRange string, patience time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		cancel(nil)
		return nil, errors.WithStack(err)
	}
	request.Header.Set("User-Agent", "ndtorch")
	request.Header.Set("Accept-Encoding", "identity") // Sizes and ranges must be those of the file.
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	body := &watchedBody{address: c.address, patience: patience, cancel: cancel}
	body.timer = time.AfterFunc(patience, func() { cancel(errors.Errorf("no data for %v", patience)) })
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	body.timer.Stop()
	if err != nil {
		cancel(nil)
		return nil, unreachable(c.address, err)
	}
	body.ReadCloser, response.Body = response.Body, body
	if response.StatusCode >= http.StatusBadRequest {
		_ = body.Close()
		return nil, c.refused(response)
	}
	return response, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errRedirects
	}
	if hub := via[0].URL; next.URL.Scheme == hub.Scheme && strings.EqualFold(next.URL.Host, hub.Host) {
		return nil
	}
	// net/http would keep the token for a subdomain, another port or plain HTTP.
	next.Header.Del("Authorization")
	// The hub describes a large file in its redirect. The storage's own ETag is no checksum.
	if header := next.Response.Header; next.Method == http.MethodHead && header.Get(linkedETagHeader)+header.Get("ETag") != "" {
		return http.ErrUseLastResponse
	}
	return nil
}

// watchedBody ends a request when a read waits too long.
type watchedBody struct {
	io.ReadCloser
	address  string
	patience time.Duration
	timer    *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
		err = unreachable(b.address, err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
