// Package serving soaks package serve. Its engine has a memory limit, so it needs a process of its own.
package serving

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/serve"
	"github.com/ndtorch/ndtorch/threads"
)

var soakTime = flag.Duration("soak.time", 0, "the least time that the soak runs")

const (
	clients, leastRequests = 256, 1000
	memoryLimit            = 64 << 20
)

var apiKeys = []string{"one", "another"}

func TestMain(m *testing.M) { testenv.Main(m) }

// options leave fewer places than there are clients, so that some are refused.
func options(m *served.Models) []serve.Option {
	return m.Options(serve.WithAPIKeys(apiKeys...), serve.WithLimits(serve.Limits{Requests: clients * 7 / 8}))
}

type tally struct{ requests, answered, bad, left, overloaded, outOfMemory atomic.Int64 }

// A visitor is one client.
type visitor struct {
	served.Client
	t      *testing.T
	random *rand.Rand
	count  *tally
}

func (v visitor) visit(q question) {
	v.count.requests.Inc()
	ctx, status := v.t.Context(), http.StatusOK
	switch luck := v.random.IntN(40); {
	case luck < 2 && q.Body != "":
		q.Body, status = q.Body[:1+v.random.IntN(len(q.Body)/2)], http.StatusBadRequest
	case luck == 2 && !strings.HasSuffix(q.Path, "z"):
		v.Key, status = "wrong", http.StatusUnauthorized
	case luck == 3 && q.Body != "":
		v.hangUpInTheBody(q.Request)
		return
	case luck < 8:
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(v.random.ExpFloat64()*float64(50*time.Millisecond)))
		defer cancel()
	}
	answer, err := v.Ask(ctx, q.Request)
	switch {
	case err != nil:
		v.count.left.Inc()
		assert.Error(v.t, ctx.Err(), "%s: %v", q.Path, err)
	case v.isOverloaded(answer):
		time.Sleep(100 * time.Millisecond)
	case status != http.StatusOK:
		v.count.bad.Inc()
		assert.Equal(v.t, status, answer.Status, answer.Body)
		assert.NotEmpty(v.t, answer.JSON().Text("error.message"))
	default:
		v.count.answered.Inc()
		assert.Equal(v.t, status, answer.Status, answer.Body)
		assert.Equal(v.t, q.want, q.got(answer), "%s: %s", q.Path, answer.Body)
	}
}

// isOverloaded knows the only two reasons for which a good request may fail.
func (v visitor) isOverloaded(a served.Answer) bool {
	switch code := a.JSON().Text("error.code"); {
	case a.Status == http.StatusTooManyRequests, a.Status == http.StatusServiceUnavailable && code == "overloaded":
		v.count.overloaded.Inc()
	case a.Status == http.StatusServiceUnavailable && code == "out_of_memory":
		v.count.outOfMemory.Inc()
	case a.Status == http.StatusOK && strings.Contains(a.Joined("error.message")+a.Joined("response.error.message"), engine.ErrOutOfMemory.Error()):
		v.count.outOfMemory.Inc() // Its stream had begun.
		return true
	default:
		return false
	}
	assert.NotEmpty(v.t, a.Header.Get("Retry-After"))
	return true
}

func (v visitor) hangUpInTheBody(r served.Request) {
	v.count.left.Inc()
	conn, err := net.Dial("tcp", strings.TrimPrefix(v.URL, "http://"))
	if assert.NoError(v.t, err) {
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", r.Path, v.Key, len(r.Body), r.Body[:len(r.Body)/2])
	}
}

// squeeze takes all the memory that is free, for a moment.
func squeeze(t *testing.T) {
	m, err := ndarray.NewManager()
	require.NoError(t, err)
	defer m.Close()
	for size := memoryLimit; size >= 4096; size /= 2 {
		m.Zeros(ndarray.Uint8, size) // Those that do not fit fail.
	}
	time.Sleep(100 * time.Millisecond)
}

// levels returns the medians of the third tenth, which is after warm-up, and of the last.
func levels(samples []int) (early, late float64) {
	median := func(from, to int) float64 {
		part := slices.Sorted(slices.Values(samples[len(samples)*from/10 : (len(samples)*to+9)/10]))
		return float64(part[len(part)/2])
	}
	return median(2, 3), median(9, 10)
}

func TestSoak(t *testing.T) {
	e, err := engine.Init(engine.Config{MemoryLimit: memoryLimit})
	require.NoError(t, err)
	dir := served.Folders(t)
	models, err := served.Load(dir)
	require.NoError(t, err)
	all := questions(t, models)
	models.Close()
	nativeBytes, goroutinesBefore := e.Stats().NativeBytes, runtime.NumGoroutine()

	models, err = served.Load(dir)
	require.NoError(t, err)
	server, err := serve.New(options(models)...)
	require.NoError(t, err)
	listener := httptest.NewServer(server)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var count tally
	var stop atomic.Bool
	var visitors sync.WaitGroup
	for i := range clients {
		v := visitor{served.Client{Client: client, URL: listener.URL, Key: apiKeys[i%2]}, t, rand.New(rand.NewPCG(7, uint64(i))), &count}
		visitors.Go(func() {
			for !stop.Load() {
				v.visit(all[v.random.IntN(len(all))])
			}
		})
	}

	var rss, goroutines []int
	start, reloads := time.Now(), 0
	for ; !t.Failed() && (time.Since(start) < *soakTime || count.requests.Load() < leastRequests); reloads++ {
		for range 10 {
			time.Sleep(50 * time.Millisecond)
			rss, goroutines = append(rss, testenv.Status(t, "VmRSS")), append(goroutines, runtime.NumGoroutine())
		}
		fresh, err := served.Load(dir)
		if !assert.NoError(t, err) || !assert.NoError(t, server.Reload(options(fresh)...)) {
			break
		}
		models.Close()
		models = fresh
		if reloads%4 == 0 {
			squeeze(t)
		}
	}
	stop.Store(true)
	visitors.Wait()
	client.CloseIdleConnections()
	listener.Close()
	figures, err := served.Client{Client: server.Client(), URL: "http://local", Key: apiKeys[0]}.Ask(t.Context(), served.Request{Path: "/metrics"})
	require.NoError(t, err)
	models.Close()

	earlyRSS, lateRSS := levels(rss)
	earlyGoroutines, lateGoroutines := levels(goroutines)
	t.Logf("%v: %d requests (%d answered and checked, %d bad, %d left, %d overloaded, %d out of memory), %d reloads; "+
		"RSS %.1f MiB after warm-up, %.1f at the end; goroutines %v and %v", time.Since(start).Round(time.Second),
		count.requests.Load(), count.answered.Load(), count.bad.Load(), count.left.Load(), count.overloaded.Load(), count.outOfMemory.Load(), reloads,
		earlyRSS/1024, lateRSS/1024, earlyGoroutines, lateGoroutines)
	if *soakTime > 0 { // The quick form ends before the heaps have reached their size.
		assert.Less(t, lateRSS, 1.05*earlyRSS)
		assert.Less(t, lateGoroutines, 1.1*earlyGoroutines)
		assert.Greater(t, count.answered.Load(), count.requests.Load()/4)
		assert.Positive(t, min(count.overloaded.Load(), count.outOfMemory.Load()), "both limits must have been reached")
	}
	assert.Contains(t, figures.Body, "\nndtorch_requests_in_flight 0\n")
	assert.Contains(t, figures.Body, "\nndtorch_buffer_bytes 0\n")
	assert.NotContains(t, figures.Body, `status="500"`)
	assert.LessOrEqual(t, e.Stats().PeakNativeBytes, int64(memoryLimit))
	assert.Equal(t, nativeBytes, e.Stats().NativeBytes)
	// What may stay are the gate's teams, and the goroutine that asks.
	assert.Eventually(t, func() bool { return runtime.NumGoroutine() <= goroutinesBefore+threads.Budget()/2+1 }, time.Minute, time.Millisecond)
}
