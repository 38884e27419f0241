package serve_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/serve"
)

func TestAllButTheProbesNeedAKey(t *testing.T) {
	r := newRig(t, serve.WithAPIKeys("first", "second"))
	for _, r.Key = range []string{"", "firs", "first1", "FIRST"} {
		for _, answer := range []served.Answer{r.chat(""), r.get("/v1/models"), r.get("/metrics"), r.get("/other")} {
			r.refused(answer, http.StatusUnauthorized, "API key")
			assert.Equal(t, "Bearer", answer.Header.Get("WWW-Authenticate"))
		}
		r.ok(r.get("/healthz"))
		r.ok(r.get("/readyz"))
	}
	assert.Zero(t, r.Chat.Stats().Steps)
	for _, r.Key = range []string{"first", "second"} {
		r.ok(r.chat(""))
	}
}

func TestAWebPageCannotUseTheServer(t *testing.T) {
	r := newRig(t, serve.WithHosts("Proxy.example")).onLoopback()
	status := func(host, origin string) int {
		request := must(http.NewRequest(http.MethodPost, r.URL+chatPath, strings.NewReader(chatBody(""))))
		request.Host = host
		if origin != "" {
			request.Header.Set("Origin", origin)
		}
		response := must(r.Do(request))
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, host := range []string{"localhost", "LOCALHOST:80", "127.0.0.1:8080", "[::1]:8080", "[::1]", "proxy.example:443"} {
		assert.Equal(t, http.StatusOK, status(host, ""), host)
		assert.Equal(t, http.StatusOK, status("localhost", "http://"+host), host)
	}
	for _, host := range []string{"page.example", "localhost.page.example", "127.0.0.1.page.example:8080", "192.0.2.1"} {
		assert.Equal(t, http.StatusForbidden, status(host, ""), host)
		assert.Equal(t, http.StatusForbidden, status("localhost", "https://"+host), host)
	}
	assert.Equal(t, http.StatusForbidden, status("localhost", "null"))
}

func TestAPrefixIsSharedOnlyWithinItsKeys(t *testing.T) {
	open := newRig(t)
	keyed := open.with(serve.WithAPIKeys("a", "b"))
	found := func(r rig, apiKey, cacheKey string) bool {
		r.Key = apiKey
		return r.ok(r.chat(fmt.Sprintf(`, "prompt_cache_key": %q`, cacheKey))).Int("usage.prompt_tokens_details.cached_tokens") > 0
	}
	own := hello()
	own.CacheKey = "x"
	open.generate(own)
	assert.False(t, found(open, "a", ""))
	assert.False(t, found(open, "a", ""), "a key that nobody checks is no key")
	for _, c := range []struct {
		rig
		apiKey, cacheKey string
	}{{open, "", "x"}, {open, "", "y"}, {keyed, "a", ""}, {keyed, "b", ""}, {keyed, "a", "x"}, {keyed, "b", "x"}, {keyed, "a", "y"}} {
		assert.False(t, found(c.rig, c.apiKey, c.cacheKey), "%q %q", c.apiKey, c.cacheKey)
		assert.True(t, found(c.rig, c.apiKey, c.cacheKey), "%q %q", c.apiKey, c.cacheKey)
	}
}

func TestNoWordOfAClientIsLoggedOrCounted(t *testing.T) {
	dir := filepath.Join(served.Folders(t), "chat")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(`{{ messages[0].content.nothing() }}`), 0o600))
	broken := must(generate.Load(dir))
	defer broken.Close()
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r := newRig(t, serve.WithLogger(logger), serve.WithAPIKeys("secret-key"), serve.WithGenerator("broken", broken))
	const secret = `, "messages": [{"role": "user", "content": "secret"}], "user": "secret", "prompt_cache_key": "secret"`
	for _, r.Key = range []string{"secret-wrong", "secret-key"} {
		for _, more := range []string{"", `, "model": "secret"`, `, "secret": 1`, `, "model": "broken"`} {
			r.chat(secret + more)
		}
		r.get("/secret?secret")
		r.get("/v1/models/secret")
	}
	assert.NotContains(t, r.get("/metrics").Body, "secret")
	assert.NotContains(t, log.String(), "secret")
	assert.Equal(t, 13, strings.Count(log.String(), "\n"))
	assert.Regexp(t, `level=INFO msg=request route=/v1/chat/completions model=chat .*status=200`, log.String())
	assert.Regexp(t, `level=ERROR .*model=broken .*origin=.*\.go:\d+.* status=500`, log.String())
}
