package serve_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/serve"
)

// The libraries' own tests compare these models with Python. These compare the routes with the libraries.

func TestMain(m *testing.M) { testenv.Main(m) }

const chatPath, completionPath, responsePath, embedPath, rerankPath = "/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/embeddings", "/v1/rerank"

// A rig is a server, and a client in its process.
type rig struct {
	*served.Models
	served.Client
	t      *testing.T
	server *serve.Server
}

func newRig(t *testing.T, options ...serve.Option) rig {
	return rig{Models: served.Open(t), t: t}.with(options...)
}

// with returns another server of the same models.
func (r rig) with(options ...serve.Option) rig {
	r.server = must(serve.New(r.Options(options...)...))
	r.Client = served.Client{Client: r.server.Client(), URL: "https://any.invalid"}
	return r
}

// onLoopback returns the same server behind a socket.
func (r rig) onLoopback() rig {
	listener := httptest.NewServer(r.server)
	r.t.Cleanup(listener.Close)
	r.Client.Client, r.URL = listener.Client(), listener.URL
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rig) send(request served.Request) served.Answer {
	r.t.Helper()
	answer, err := r.Ask(r.t.Context(), request)
	require.NoError(r.t, err)
	return answer
}

func (r rig) post(path, body string, args ...any) served.Answer {
	r.t.Helper()
	if len(args) > 0 {
		body = fmt.Sprintf(body, args...)
	}
	return r.send(served.Request{Path: path, Body: body})
}

func (r rig) get(path string) served.Answer { return r.send(served.Request{Path: path}) }

func (r rig) ok(answer served.Answer) served.JSON {
	r.t.Helper()
	require.Equal(r.t, http.StatusOK, answer.Status, answer.Body)
	return answer.JSON()
}

func (r rig) refused(answer served.Answer, status int, words string) {
	r.t.Helper()
	assert.Equal(r.t, status, answer.Status, answer.Body)
	assert.Equal(r.t, "application/json", answer.Header.Get("Content-Type"))
	assert.NotEmpty(r.t, answer.JSON().Text("error.type"))
	assert.Contains(r.t, answer.JSON().Text("error.message"), words)
}

// chatBody is the request of hello, with more fields, each after a comma. A field that is given twice has its last value.
func chatBody(more string) string {
	return `{"model": "chat", "messages": [{"role": "user", "content": "Hello"}], "temperature": 0, "max_tokens": 12` + more + `}`
}

func (r rig) chat(more string) served.Answer {
	r.t.Helper()
	return r.post(chatPath, chatBody(more))
}

func hello() generate.Request {
	return generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello"}}, MaxTokens: 12}
}

func (r rig) generate(request generate.Request) generate.Result {
	r.t.Helper()
	result, err := r.Chat.Generate(r.t.Context(), request)
	require.NoError(r.t, err)
	return result
}

// eventually has a limit only so that a failure ends.
func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, time.Millisecond)
}
