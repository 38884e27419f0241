package serve_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/serve"
)

// endless asks for 32 answers that each fill the context, which takes far longer than any test waits.
const endless, endlessTokens = `, "max_tokens": null, "ignore_eos": true, "temperature": 2, "n": 32`, 32 * (served.Context - 100)

func (r rig) metric(series string) float64 {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.+)$`).FindStringSubmatch(r.get("/metrics").Body)
	if found == nil {
		return -1
	}
	return must(strconv.ParseFloat(found[1], 64))
}

func (r rig) awaitIdle() {
	r.t.Helper()
	eventually(r.t, func() bool {
		stats := r.Chat.Stats()
		return stats.Running+stats.Waiting == 0 && r.metric("ndtorch_requests_in_flight") == 0
	})
}

// occupy keeps a request at work until leave is called.
func (r rig) occupy(fields string) (leave func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var asking sync.WaitGroup
	asking.Go(func() {
		_, err := r.Ask(ctx, served.Request{Path: chatPath, Body: chatBody(endless + fields)})
		assert.ErrorIs(r.t, err, context.Canceled)
	})
	eventually(r.t, func() bool { return r.Chat.Stats().Running > 0 })
	return func() {
		cancel()
		asking.Wait()
	}
}

func TestWrongOptionsAreRefused(t *testing.T) {
	m := served.Open(t)
	for words, option := range map[string]serve.Option{
		"two models": serve.WithEmbedder("chat", m.Embed), "is nil": serve.WithReranker("a", nil), "can be printed": serve.WithGenerator("a\n", m.Chat),
		"has no key": serve.WithAPIKeys(), "key 2 is empty": serve.WithAPIKeys("a", ""), "no scheme": serve.WithHosts("a.example:80"),
		"negative": serve.WithLimits(serve.Limits{Inputs: -1}), "logger is nil": serve.WithLogger(nil),
	} {
		_, err := serve.New(m.Options(option)...)
		assert.ErrorContains(t, err, words)
	}
	_, err := serve.New()
	assert.ErrorContains(t, err, "no model")
	var zero serve.Server
	assert.ErrorContains(t, zero.Reload(m.Options()...), "from New")
	assert.Contains(t, must(served.Client{Client: zero.Client(), URL: "http://a"}.Ask(t.Context(), served.Request{})).Body, "from New")
}

func TestModelsAreListedAndWrongRoutesExplained(t *testing.T) {
	r := newRig(t)
	r = r.with(serve.WithEmbedder("owner/name", r.Embed))
	var listed []string
	for _, m := range r.ok(r.get("/v1/models")).List("data") {
		listed = append(listed, m.Text("id")+":"+m.Text("task"))
	}
	assert.Equal(t, []string{"chat:generate", "thinker:generate", "embed:embed", "rerank:rerank", "speech:transcribe", "owner/name:embed"}, listed)
	assert.Equal(t, "owner/name", r.ok(r.get("/v1/models/owner/name")).Text("id"))
	assert.Equal(t, "owner/name", r.ok(r.get("/v1/models/owner%2Fname")).Text("id"))
	r.refused(r.get("/v1/models/other"), http.StatusNotFound, "other")
	r.refused(r.post("/chat/completions", "{}"), http.StatusNotFound, "/v1")
	r.refused(r.get(chatPath), http.StatusMethodNotAllowed, "POST")

	recorder := httptest.NewRecorder() // It has no deadlines.
	r.server.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, chatPath, strings.NewReader(chatBody(`, "stream": true`))))
	assert.Contains(t, recorder.Body.String(), "[DONE]")
}

func TestMetricsCountWhatWasAsked(t *testing.T) {
	r := newRig(t)
	prompt := r.ok(r.chat(`, "prompt_cache_key": "a"`)).Int("usage.prompt_tokens")
	r.chat(`, "prompt_cache_key": "a", "stream": true`)
	r.chat(`, "n": 0`)
	embedded := r.ok(r.post(embedPath, `{"input": "cat"}`)).Int("usage.prompt_tokens")
	for series, want := range map[string]int{
		`requests_total{model="chat",route="/v1/chat/completions",status="200"}`: 2, `requests_total{model="",route="/v1/chat/completions",status="400"}`: 1,
		`request_duration_seconds_count{model="embed",route="/v1/embeddings"}`: 1, `time_to_first_token_seconds_count{model="chat"}`: 2,
		`tokens_total{kind="prompt",model="chat"}`: 2 * prompt, `tokens_total{kind="cached",model="chat"}`: prompt - 1, `tokens_total{kind="answer",model="chat"}`: 24,
		`tokens_total{kind="prompt",model="embed"}`: embedded, `cache_bytes{model="chat"}`: int(r.Chat.Stats().CacheBytes), `model_waiting{model="speech"}`: 0, `engine_queued`: 0,
	} {
		assert.EqualValues(t, want, r.metric("ndtorch_"+series), series)
	}
	assert.Positive(t, r.metric("ndtorch_native_bytes"))
}

func TestAClientThatLeavesFreesItsWork(t *testing.T) {
	r := newRig(t)
	for _, r := range []rig{r, r.onLoopback()} {
		for _, fields := range []string{"", `, "stream": true`} {
			before := r.Chat.Stats().Tokens
			r.occupy(fields)()
			r.awaitIdle()
			assert.Less(t, r.Chat.Stats().Tokens-before, int64(endlessTokens/2))
			assert.Zero(t, r.Chat.Stats().CacheBytesInUse)
		}
	}
}

func TestClientStreamsAndLeavesNoGoroutine(t *testing.T) {
	r := newRig(t)
	r.ok(r.chat(""))
	before := runtime.NumGoroutine()
	response := must(r.Start(t.Context(), served.Request{Path: chatPath, Body: chatBody(endless + `, "stream": true`)}))
	assert.Contains(t, must(bufio.NewReader(response.Body).ReadString('\n')), "assistant")
	assert.Positive(t, r.Chat.Stats().Running, "the first event comes before the end")
	require.NoError(t, response.Body.Close())
	r.awaitIdle()
	assert.Less(t, r.Chat.Stats().Tokens, int64(endlessTokens/2))
	eventually(t, func() bool { return runtime.NumGoroutine() <= before+1 }) // Eventually has one of its own.
}

func TestOverloadIsRefusedWithATimeToRetry(t *testing.T) {
	r := newRig(t, serve.WithLimits(serve.Limits{Requests: 1}))
	leave := r.occupy("")
	refusal := r.post(embedPath, `{"input": "a"}`)
	r.refused(refusal, http.StatusTooManyRequests, "limit of 1")
	assert.Equal(t, "1", refusal.Header.Get("Retry-After"))
	assert.Equal(t, http.StatusServiceUnavailable, r.get("/readyz").Status)
	r.ok(r.get("/healthz"))
	leave()
	r.awaitIdle()
	r.ok(r.get("/readyz"))
	require.NoError(t, r.Chat.Close())
	r.refused(r.chat(""), http.StatusServiceUnavailable, "Close")
}

func TestALackOfMemoryIsA503(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_MEMORY_LIMIT=64MiB") {
		return
	}
	r := newRig(t)
	m := must(ndarray.NewManager())
	must(engine.Get()).Trim()
	for size := 64 << 20; size > 0; size /= 2 {
		m.Zeros(ndarray.Uint8, size) // Those that do not fit fail.
	}
	refusal := r.chat("")
	r.refused(refusal, http.StatusServiceUnavailable, "memory")
	assert.Equal(t, "1", refusal.Header.Get("Retry-After"))
	require.NoError(t, m.Close())
	r.ok(r.chat(""))
}

// stall sends the start of a request's body, and no more until the test ends.
func (r rig) stall(start string) <-chan int {
	body, rest := io.Pipe()
	r.t.Cleanup(func() { rest.Close() })
	status := make(chan int, 1)
	go func() { _, _ = io.WriteString(rest, start) }()
	go func() {
		defer close(status)
		if response, err := r.Post(r.URL+chatPath, "", body); err == nil {
			response.Body.Close()
			status <- response.StatusCode
		}
	}()
	return status
}

func TestStalledClientsTakeNoPlace(t *testing.T) {
	r := newRig(t, serve.WithLimits(serve.Limits{Requests: 1}))
	for range 3 {
		r.stall("{")
	}
	eventually(t, func() bool { return r.metric("ndtorch_buffer_bytes") == 3 })
	// In the process, nothing lies between the two ends, so a write waits until it is read.
	var unread []*http.Response
	for _, fields := range []string{`, "stream": true`, ""} {
		response := must(r.Start(t.Context(), served.Request{Path: chatPath, Body: chatBody(`, "max_tokens": 60, "ignore_eos": true, "logprobs": true, "top_logprobs": 20` + fields)}))
		require.Equal(t, http.StatusOK, response.StatusCode)
		unread = append(unread, response)
		r.awaitIdle()
	}
	assert.Greater(t, r.metric("ndtorch_buffer_bytes"), 100e3)
	r.ok(r.chat(""))
	require.NoError(t, r.server.Reload(r.Options()...), "nor do they hold up a reload")
	assert.Contains(t, string(must(io.ReadAll(unread[0].Body))), "[DONE]")
	require.NoError(t, unread[1].Body.Close())
	eventually(t, func() bool { return r.metric("ndtorch_buffer_bytes") == 3 })
}

func TestBodiesAndTimeHaveLimits(t *testing.T) {
	r := newRig(t, serve.WithLimits(serve.Limits{BodyBytes: 100}))
	for _, r := range []rig{r, r.onLoopback()} {
		for _, size := range []int{101, 1 << 20} {
			r.refused(r.post(chatPath, strings.Repeat(" ", size)), http.StatusRequestEntityTooLarge, "100 bytes")
		}
		unsized := must(r.Post(r.URL+chatPath, "", io.MultiReader(strings.NewReader(strings.Repeat(" ", 101)))))
		assert.Equal(t, http.StatusRequestEntityTooLarge, unsized.StatusCode)
		unsized.Body.Close()
	}

	hasty := r.with(serve.WithLimits(serve.Limits{ClientTime: 300 * time.Millisecond}))
	assert.Equal(t, http.StatusRequestTimeout, <-hasty.onLoopback().stall("{"))
	unread := must(hasty.Start(t.Context(), served.Request{Path: chatPath, Body: chatBody(endless + `, "stream": true`)}))
	defer unread.Body.Close()
	r.awaitIdle()
	assert.Less(t, r.Chat.Stats().Tokens, int64(endlessTokens))

	r = r.with(serve.WithLimits(serve.Limits{WorkTime: 20 * time.Millisecond}))
	r.refused(r.chat(endless), http.StatusGatewayTimeout, "20ms")
	stream := r.chat(endless + `, "stream": true`) // If it had begun, its last event has the error.
	assert.Contains(t, stream.Body, `"code":"timeout"`)
	assert.NotContains(t, stream.Body, "[DONE]")
}

func TestNoRequestFailsForAReload(t *testing.T) {
	dir := served.Folders(t)
	r := rig{Models: must(served.Load(dir)), t: t}.with()
	want := r.generate(hello()).Text
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for i, client := range []served.Client{r.Client, r.Client, r.Client, r.Client} {
		callers.Go(func() {
			for ctx.Err() == nil {
				answer, err := client.Ask(t.Context(), served.Request{Path: chatPath, Body: chatBody(fmt.Sprintf(`, "stream": %v`, i%2 == 0))})
				assert.NoError(t, err)
				assert.Equal(t, want, answer.JSON().Text("choices.0.message.content")+answer.Joined("choices.0.delta.content"), answer.Body)
			}
		})
	}
	old := r.Models
	for range 3 {
		fresh := must(served.Load(dir))
		assert.ErrorContains(t, r.server.Reload(), "no model")
		require.NoError(t, r.server.Reload(fresh.Options()...))
		stats := old.Chat.Stats()
		assert.Zero(t, stats.Running+stats.Waiting)
		old.Close()
		eventually(t, func() bool { return fresh.Chat.Stats().Running > 0 })
		old = fresh
	}
	stop()
	callers.Wait()
	old.Close()
}

func TestClientGetsARefusalThatComesBeforeTheBodyEnds(t *testing.T) {
	r := newRig(t).with(serve.WithLimits(serve.Limits{BodyBytes: 999}))
	large := served.Request{Path: "/v1/embeddings", Body: strings.Repeat(" ", 1<<20)}
	for range 300 {
		r.refused(r.send(large), http.StatusRequestEntityTooLarge, "999")
	}
}
