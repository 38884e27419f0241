package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// The tests run the service as its users do: a process, with flags and signals.
func TestMain(m *testing.M) {
	if os.Getenv("EMBED_TEST_SERVE") != "" {
		main()
		return
	}
	testenv.Main(m)
}

const patience = time.Minute

type process struct {
	*exec.Cmd
	t      *testing.T
	url    string
	client *http.Client

	mu  sync.Mutex
	log bytes.Buffer
}

func command(folder string, flags ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{"-listen=127.0.0.1:0", "-model=" + folder}, flags...)...)
	cmd.Env = append(os.Environ(), "EMBED_TEST_SERVE=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// start runs the service until the test ends, and then checks that it stops cleanly.
func start(t *testing.T, folder string, flags ...string) *process {
	p := &process{Cmd: command(folder, flags...), t: t}
	p.client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	p.Stderr = p
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		p.client.CloseIdleConnections()
		if p.ProcessState == nil {
			_ = p.Process.Signal(syscall.SIGTERM)
			assert.NoError(t, p.Wait(), "%s", p)
		}
	})
	p.url = p.awaitLog(`listening url=(\S+)`, 1)[1]
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// awaitLog returns the log's nth match of a pattern.
func (p *process) awaitLog(pattern string, n int) []string {
	p.t.Helper()
	matches := func() [][]string { return regexp.MustCompile(pattern).FindAllStringSubmatch(p.String(), -1) }
	require.Eventually(p.t, func() bool { return len(matches()) >= n }, patience, 5*time.Millisecond, "no %q in the log:\n%s", pattern, p)
	return matches()[n-1]
}

func (p *process) signal(s os.Signal) { require.NoError(p.t, p.Process.Signal(s)) }

type response struct {
	reply
	*http.Response
}

func (p *process) post(body string) (response, error) { return p.postTo("/embed", body) }

func (p *process) postTo(route, body string) (r response, err error) {
	if r.Response, err = p.client.Post(p.url+route, "application/json", strings.NewReader(body)); err != nil {
		return r, err
	}
	defer r.Body.Close()
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(data, &r.reply)
}

func (p *process) embed(texts ...string) ([][]float32, error) {
	body, _ := json.Marshal(map[string]any{"texts": texts})
	r, err := p.post(string(body))
	if err == nil && r.StatusCode != http.StatusOK {
		err = errors.Errorf("%s: %s", r.Status, r.Error)
	}
	return r.Embeddings, err
}

// metric returns -1 if there is none of that name.
func (p *process) metric(name string) float64 {
	r, err := p.client.Get(p.url + "/metrics")
	if !assert.NoError(p.t, err) {
		return -1
	}
	defer r.Body.Close()
	text, _ := io.ReadAll(r.Body)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			assert.NoError(p.t, err)
			return number
		}
	}
	return -1
}

func (p *process) awaitMetric(name string, want float64) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.metric(name) == want }, patience, 5*time.Millisecond, "%s never was %v", name, want)
}

// underLoad runs f while that many clients repeat a request, none of which may
// fail. It returns how many were answered.
func underLoad(t *testing.T, clients int, request func(n int) error, f func()) int64 {
	var (
		group    sync.WaitGroup
		done     atomic.Bool
		answered atomic.Int64
	)
	for client := range clients {
		group.Go(func() {
			for n := client; !done.Load() && assert.NoError(t, request(n)); n++ {
				answered.Inc()
			}
		})
	}
	func() {
		defer group.Wait()
		defer done.Store(true)
		f()
	}()
	return answered.Load()
}
