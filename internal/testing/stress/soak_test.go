package stress_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/threads"
)

var (
	soakTime     = flag.Duration("soak.time", 0, "the least time that the soak runs")
	soakRequests = flag.Int64("soak.requests", 10_000, "the fewest requests that the soak makes")
)

// A service is a model that is reloaded under load, and a maker of requests with known answers.
type service struct {
	path    string
	options []model.Option
	request func(*ndarray.NDManager, *rand.Rand) (input, want *ndarray.NDArray)
	current atomic.Pointer[model.Model]
}

func randomIDs(m *ndarray.NDManager, random *rand.Rand, below int, shape ...int) *ndarray.NDArray {
	return ndarray.Build(m, shape, func(dst []int) error {
		for i := range dst {
			dst[i] = random.IntN(below)
		}
		return nil
	})
}

// tracedMLP returns the input and the output that Python recorded for script/mlp.pt.
func tracedMLP(t *testing.T, m *ndarray.NDManager) [2]*ndarray.NDArray {
	var results struct {
		MLP struct{ Input, Output []float32 }
	}
	require.NoError(t, json.Unmarshal(contents(t, fixture("script/results.json")), &results))
	return [2]*ndarray.NDArray{ndarray.FromSlice(m, results.MLP.Input, 3, 4), ndarray.FromSlice(m, results.MLP.Output, 3, 2)}
}

func services(t *testing.T) []*service {
	// Any choice of the rows that Python computed is a request with a known answer.
	path, fixed := fixture("exported/mlp.pt2"), ndtest.NewManager(t)
	python := reference.Cases(t, path)[2]
	x, y := python.Inputs(fixed)[0].(*ndarray.NDArray), python.Want.In(fixed).(*ndarray.NDArray)
	traced := tracedMLP(t, fixed)
	someRows := func(x, y *ndarray.NDArray, most int) func(*ndarray.NDManager, *rand.Rand) (_, _ *ndarray.NDArray) {
		return func(m *ndarray.NDManager, random *rand.Rand) (_, _ *ndarray.NDArray) {
			ids := randomIDs(m, random, x.Size(0), 1+random.IntN(1+random.IntN(1+random.IntN(most))))
			return x.Embedding(ids), y.Embedding(ids)
		}
	}
	batching := []model.Option{model.WithBatching(32, 200*time.Microsecond)}
	return []*service{
		{path: path, request: someRows(x, y, 64)},
		{path: fixture("script/mlp.pt"), request: someRows(traced[0], traced[1], 4000)},
		{path: path, request: someRows(x, y, 8), options: batching},
		{path: fixture("script/rows.pt"), options: batching, request: func(m *ndarray.NDManager, random *rand.Rand) (_, _ *ndarray.NDArray) {
			ids := randomIDs(m, random, 1000, 1+random.IntN(4), 1+random.IntN(6))
			return ids, m.Arange(ndarray.Float32, 0, 2000, 1).Reshape(1000, 2).Embedding(ids).Transpose(1, 2)
		}},
		{path: fixture("script/lookup.pt"), request: func(m *ndarray.NDManager, random *rand.Rand) (_, _ *ndarray.NDArray) {
			ids := randomIDs(m, random, 16, 4)
			return ids, ids.To(ndarray.Float32).Reshape(4, 1)
		}},
	}
}

func (s *service) reload(t *testing.T) {
	next, err := model.Load(s.path, s.options...)
	require.NoError(t, err)
	if old := s.current.Swap(next); old != nil {
		require.NoError(t, old.Close())
	}
}

type tally struct{ requests, answered, cancelled, refused atomic.Int64 }

func (s *service) ask(t *testing.T, random *rand.Rand, count *tally) {
	count.requests.Inc()
	m, err := ndarray.NewManager()
	if !assert.NoError(t, err) {
		return
	}
	defer m.Close()
	input, want := s.request(m, random)
	bad := random.IntN(20) == 0
	if bad && input.DType() == ndarray.Int64 {
		input = input.AddScalar(5000)
	} else if bad {
		input = input.Reshape(-1, 2)
	}
	ctx, cancel := sometimesHurried(t, random, bad)
	defer cancel()

	out, err := s.current.Load().Predict(ctx, m, input)
	for errors.Is(err, model.ErrClosed) {
		out, err = s.current.Load().Predict(ctx, m, input)
	}
	if count.add(t, ctx, bad, err) {
		if out.Len() > 0 {
			out = out.Index(0)
		}
		ndtest.AssertClose(t, want, out.Array(), 1e-5)
	}
}

// reloaded is something that is replaced under load.
type reloaded[T any, P interface {
	*T
	io.Closer
}] struct {
	load    func() (P, error)
	current atomic.Pointer[T]
}

func (r *reloaded[T, P]) reload(t *testing.T) {
	next, err := r.load()
	require.NoError(t, err)
	if old := r.current.Swap(next); old != nil {
		require.NoError(t, P(old).Close())
	}
}

// embedding is a service too, of texts.
type embedding struct {
	reloaded[pipeline.Embedder, *pipeline.Embedder]
	want reference.Results
}

// generation is one of answers. Its cache is too small for all its callers.
type generation struct {
	reloaded[generate.Generator, *generate.Generator]
	want []struct {
		Answers []struct{ Prompt, Tokens []int }
	}
}

func (g *generation) ask(t *testing.T, random *rand.Rand, count *tally) {
	count.requests.Inc()
	a := g.want[0].Answers[random.IntN(2)]
	known := random.IntN(len(a.Tokens))
	r := generate.Request{Tokens: slices.Concat(a.Prompt, a.Tokens[:known]), MaxTokens: min(4, len(a.Tokens)-known), IgnoreEnd: true}
	r.CacheKey = []string{"", "one", "another"}[random.IntN(3)]
	bad := random.IntN(20) == 0
	if bad {
		r.Tokens[0] = -1
	}
	ctx, cancel := sometimesHurried(t, random, bad)
	defer cancel()
	result, err := g.current.Load().Generate(ctx, r)
	for errors.Is(err, model.ErrClosed) {
		result, err = g.current.Load().Generate(ctx, r)
	}
	if count.add(t, ctx, bad, err) {
		assert.Equal(t, a.Tokens[known:][:r.MaxTokens], result.Tokens)
	}
}

func (e *embedding) ask(t *testing.T, random *rand.Rand, count *tally) {
	count.requests.Inc()
	var texts []string
	var want []float32
	for range 1 + random.IntN(1+random.IntN(8)) {
		i := random.IntN(len(e.want.Texts))
		texts, want = append(texts, e.want.Texts[i]), append(want, e.want.Vectors[i]...)
	}
	bad := random.IntN(20) == 0
	if bad {
		texts = append(texts, "\xff")
	}
	ctx, cancel := sometimesHurried(t, random, bad)
	defer cancel()
	vectors, err := e.current.Load().Embed(ctx, texts)
	for errors.Is(err, model.ErrClosed) {
		vectors, err = e.current.Load().Embed(ctx, texts)
	}
	if count.add(t, ctx, bad, err) {
		assert.InDeltaSlice(t, want, slices.Concat(vectors...), 1e-5)
	}
}

// sometimesHurried gives a tenth of the good requests a short deadline.
func sometimesHurried(t *testing.T, random *rand.Rand, bad bool) (context.Context, func()) {
	if bad || random.IntN(10) > 0 {
		return t.Context(), func() {}
	}
	return context.WithTimeout(t.Context(), time.Duration(random.IntN(3000))*time.Microsecond)
}

// add counts how a request ended, and reports whether it has an answer to check.
func (count *tally) add(t *testing.T, ctx context.Context, bad bool, err error) bool {
	switch {
	case bad:
		count.refused.Inc()
		assert.Error(t, err)
	case err != nil:
		count.cancelled.Inc()
		assert.ErrorIs(t, err, ctx.Err())
	default:
		count.answered.Inc()
	}
	return !bad && err == nil
}

func TestSoak(t *testing.T) {
	all := services(t)
	for _, s := range all {
		s.reload(t)
		require.NoError(t, s.current.Swap(nil).Close())
	}
	before, goroutines, threadsBefore := held(t), runtime.NumGoroutine(), testenv.Status(t, "Threads")

	var count tally
	var stop atomic.Bool
	var callers sync.WaitGroup
	for _, s := range all {
		s.reload(t)
	}
	encoder, decoder := filepath.Join(testenv.Root(), "pipeline/testdata/bert"), filepath.Join(testenv.Root(), "generate/testdata/checkpoints/llama")
	texts, answers := &embedding{want: reference.PipelineResults(t, encoder)}, new(generation)
	require.NoError(t, json.Unmarshal(contents(t, filepath.Join(decoder, "want.json")), &answers.want))
	texts.load = func() (*pipeline.Embedder, error) { return pipeline.LoadEmbedder(encoder) }
	answers.load = func() (*generate.Generator, error) { return generate.Load(decoder, generate.WithCacheSize(400<<10)) }
	texts.reload(t)
	answers.reload(t)
	for caller := range 128 {
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(7, uint64(caller))); !stop.Load(); {
				if i := random.IntN(len(all) + 2); i < len(all) {
					all[i].ask(t, random, &count)
				} else if i == len(all) {
					answers.ask(t, random, &count)
				} else {
					texts.ask(t, random, &count)
				}
			}
		})
	}
	var rss []int
	start, reloads := time.Now(), 0
	for ; !t.Failed() && (time.Since(start) < *soakTime || count.requests.Load() < *soakRequests); reloads++ {
		time.Sleep(50 * time.Millisecond)
		if all[reloads%len(all)].reload(t); reloads%len(all) == 0 {
			texts.reload(t)
			answers.reload(t)
		}
		rss = append(rss, testenv.Status(t, "VmRSS"))
	}
	stop.Store(true)
	callers.Wait()
	require.NoError(t, texts.current.Load().Close())
	require.NoError(t, answers.current.Load().Close())
	for _, s := range all {
		require.NoError(t, s.current.Load().Close())
	}

	// Warm-up is the first fifth. Medians smooth over the garbage collector's cycles.
	median := func(from, to int) float64 {
		part := slices.Sorted(slices.Values(rss[len(rss)*from/10 : (len(rss)*to+9)/10]))
		return float64(part[len(part)/2]) / 1024
	}
	early, late, osThreads := median(2, 3), median(9, 10), testenv.Status(t, "Threads")
	t.Logf("%v: %d requests (%d answered and checked, %d cancelled, %d bad), %d reloads; RSS %.1f MiB after warm-up, %.1f at the end; %d OS threads",
		time.Since(start).Round(time.Second), count.requests.Load(), count.answered.Load(), count.cancelled.Load(), count.refused.Load(),
		reloads, early, late, osThreads)
	if *soakTime > 0 { // The quick form ends before the heaps have reached their size.
		assert.Less(t, late, 1.05*early)
	}
	assert.LessOrEqual(t, osThreads, max(threadsBefore, 2*threads.Budget()+16))
	assert.Equal(t, before, held(t))
	// What may stay are the gate's teams, and the goroutine that asks.
	assert.Eventually(t, func() bool { return runtime.NumGoroutine() <= goroutines+threads.Budget()/2+1 }, time.Minute, time.Millisecond)
}
