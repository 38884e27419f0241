package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// runningServer is `ndtorch serve` in a process of its own, which can take signals.
type runningServer struct {
	served.Client
	t     *testing.T
	cmd   *exec.Cmd
	lines chan string
	log   strings.Builder // the lines that await has passed
}

func startServer(t *testing.T, args ...string) *runningServer {
	s := &runningServer{t: t, cmd: testenv.Command(t, os.Args[0], append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...), lines: make(chan string, 1<<16)}
	stderr, err := s.cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Process.Kill() })
	go func() {
		defer close(s.lines)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			s.lines <- lines.Text()
		}
	}()
	s.Client = served.Client{Client: &http.Client{}, URL: regexp.MustCompile(`http://[^/]+`).FindString(s.await("msg=listening"))}
	return s
}

// await returns the next line of the log that has some words.
func (s *runningServer) await(words string) string {
	s.t.Helper()
	for line := range s.lines {
		s.log.WriteString(line + "\n")
		if strings.Contains(line, words) {
			return line
		}
	}
	require.Fail(s.t, "the log ended without "+words, s.log.String())
	return ""
}

func (s *runningServer) signal(signal os.Signal, words string) {
	s.t.Helper()
	require.NoError(s.t, s.cmd.Process.Signal(signal))
	s.await(words)
}

func (s *runningServer) ask(path, body string) served.Answer {
	answer, err := s.Ask(s.t.Context(), served.Request{Path: path, Body: body})
	assert.NoError(s.t, err)
	return answer
}

func TestServeTellsTasksReloadsAndDrains(t *testing.T) {
	dir := served.Folders(t)
	at := func(name string) string { return filepath.Join(dir, name) }
	setKeys := func(text string) { require.NoError(t, os.WriteFile(at("keys"), []byte(text), 0o600)) }
	setKeys("\ufeff# Ann\r\nsecret-a\r\n\r\nsecret-b\r\n")
	require.NoError(t, os.Symlink("embed", at("current")))
	t.Setenv(keysVariable, "secret-c, secret-d")
	s := startServer(t, at("chat")+"/", at("current"), at("rerank"), at("speech"), "--api-keys-file", at("keys"))
	assert.Equal(t, http.StatusUnauthorized, s.ask("/v1/models", "").Status)
	for _, s.Key = range []string{"secret-d", "secret-b", "secret-a"} {
		var listed []string
		for _, m := range s.ask("/v1/models", "").JSON().List("data") {
			listed = append(listed, m.Text("id")+":"+m.Text("task"))
		}
		assert.Equal(t, []string{"chat:generate", "current:embed", "rerank:rerank", "speech:transcribe"}, listed)
	}
	vector := func() []float32 {
		return s.ask("/v1/embeddings", `{"input": "secret"}`).JSON().Floats("data.0.embedding")
	}
	first := vector()

	var callers sync.WaitGroup
	done := make(chan struct{})
	for range 4 {
		callers.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					answer := s.ask("/v1/completions", `{"prompt": "secret"}`)
					assert.Equal(t, http.StatusOK, answer.Status, answer.Body)
				}
			}
		})
	}
	require.NoError(t, os.Remove(at("current")))
	s.signal(syscall.SIGHUP, "the reload failed")
	assert.Equal(t, first, vector())
	require.NoError(t, os.Symlink(filepath.Join(testenv.Root(), "pipeline/testdata/mpnet"), at("current")))
	setKeys("# nobody\n")
	s.signal(syscall.SIGHUP, "has no key")
	setKeys("secret-a")
	s.signal(syscall.SIGHUP, "msg=reloaded")
	second := vector()
	assert.NotEmpty(t, second)
	assert.NotEqual(t, first, second)
	close(done)
	callers.Wait()
	s.Key = "secret-b"
	assert.Equal(t, http.StatusUnauthorized, s.ask("/v1/models", "").Status)

	// The server asks for the body once the request is in flight.
	const body = `{"prompt": "secret", "stream": true}`
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret-a\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	answer := bufio.NewReader(conn)
	line, err := answer.ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, line, "100 Continue")
	s.CloseIdleConnections()
	s.signal(syscall.SIGTERM, "msg=draining")
	fmt.Fprint(conn, body)
	rest, err := io.ReadAll(answer)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "data: [DONE]")
	s.await("status=200")
	assert.NoError(t, s.cmd.Wait())
	assert.NotContains(t, s.log.String(), "secret")
}

func TestServeRefusesWhatItCannotDoSafely(t *testing.T) {
	dir := served.Folders(t)
	chat, empty := filepath.Join(dir, "chat"), filepath.Join(dir, "empty")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	refuses := func(want int, words string, args ...string) {
		_, stderr, status := ndtorch(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
		assert.Equal(t, want, status, stderr)
		assert.Contains(t, stderr, words)
	}
	// With no model there, a guard that failed would not go on to serve.
	missing := filepath.Join(dir, "missing")
	refuses(exitUsage, "--no-api-keys", missing, "--listen", ":0")
	refuses(exitUsage, "--no-api-keys", missing, "--listen", "0.0.0.0:0")
	refuses(exitUsage, "HOST:PORT", chat, "--listen", "8080")
	refuses(exitUsage, "int8 or int4", chat, "--precision", "int3")
	refuses(exitUsage, `both be named "chat"`, chat, "other/chat")
	refuses(exitFailure, "another address", chat, "--listen", taken.Addr().String())
	refuses(exitFailure, "has no key", chat, "--api-keys-file", empty)
	refuses(exitFailure, "--task classify", filepath.Join(testenv.Root(), "pipeline/testdata/distilbert_classifier"))
	t.Setenv(keysVariable, "a")
	refuses(exitUsage, "leave one of them out", chat, "--no-api-keys")
	t.Setenv(keysVariable, "")
	refuses(exitFailure, "has no key", chat)
}

func TestAServedModelIsNamedAsOnTheHub(t *testing.T) {
	names, err := modelNames([]string{"hf://owner/name@main", "models/other/", "."})
	require.NoError(t, err)
	assert.Equal(t, []string{"owner/name", "other", "ndtorch"}, names)
}
