package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const vocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\ncat\ndog\n##s\n!\n"

func write(t *testing.T, folder, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
}

const maxTokens = 256

// counts fills a folder with a model whose vectors count each token of the vocabulary, times scale.
func counts(t *testing.T, folder string, scale int) string {
	data, err := os.ReadFile(fmt.Sprintf("testdata/counts%d.pt2", scale))
	require.NoError(t, err)
	write(t, folder, "model.pt2", string(data))
	write(t, folder, "vocab.txt", vocabulary)
	write(t, folder, "tokenizer_config.json", fmt.Sprintf(`{"model_max_length": %d}`, maxTokens))
	return folder
}

// cats returns a text of n cats, and its vector.
func cats(n, scale int) (string, []float32) {
	s := float32(scale)
	return strings.Repeat("cat ", n), []float32{0, 0, s, s, float32(min(n, maxTokens-2)) * s, 0, 0, 0}
}

func TestEachTextGetsItsVectorInOrder(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1))
	texts := []string{"Cats, DÖG!", ""}
	want := [][]float32{{0, 1, 1, 1, 1, 1, 1, 1}, {0, 0, 1, 1, 0, 0, 0, 0}}
	for i := 0; len(texts) < maxTexts; i++ {
		text, vector := cats(i*37%300, 1) // Some are cut.
		texts, want = append(texts, text), append(want, vector)
	}
	got, err := p.embed(texts...)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got, err = p.embed([]string{}...)
	require.NoError(t, err)
	assert.Equal(t, [][]float32{}, got)

	assert.EqualValues(t, 2, p.metric(`embed_requests_total{status="200"}`))
	assert.EqualValues(t, maxTexts, p.metric("embed_texts_total"))
	p.awaitMetric("embed_request_duration_seconds_count", 2)
	p.awaitMetric("ndtorch_arrays_open", 0)
}

func TestACheckpointEmbedsAndReranksAsPythonDoes(t *testing.T) {
	fixtures := filepath.Join(testenv.Root(), "pipeline", "testdata")
	p := start(t, filepath.Join(fixtures, "bert"), "-reranker="+filepath.Join(fixtures, "bert_reranker"))
	want := reference.PipelineResults(t, filepath.Join(fixtures, "bert"))
	vectors, err := p.embed(want.Texts...)
	require.NoError(t, err)
	assert.InDeltaSlice(t, slices.Concat(want.Vectors...), slices.Concat(vectors...), 1e-5)

	want = reference.PipelineResults(t, filepath.Join(fixtures, "bert_reranker"))
	body, _ := json.Marshal(map[string]any{"query": want.Query, "texts": want.Texts})
	r, err := p.postTo("/rerank", string(body))
	require.NoError(t, err)
	require.Len(t, r.Scores, len(want.Scores))
	assert.InDeltaSlice(t, want.Scores, r.Scores, 1e-5)
	r, err = p.postTo("/rerank", `{"texts": ["cat"]}`)
	require.NoError(t, err)
	assert.Contains(t, r.Error, `needs a "query"`)
}

func TestBadRequestsAreExplained(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1))
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{``, 400, `send {"texts"`},
		{`{"texts": ["cat"]} more`, 400, "after top-level value"},
		{`{"texts": "cat"}`, 400, `send {"texts"`},
		{`{"text": ["cat"]}`, 400, `"texts" must be a list`},
		{`{"texts": ["cat", null]}`, 400, "texts[1] is null"},
		{"{\"texts\": [\"caf\xe9\"]}", 400, "another encoding"},
		{`{"texts": [` + strings.Repeat(`"",`, maxTexts) + `""]}`, 400, "at most 256"},
		{`{"texts": ["` + strings.Repeat("x", maxBody) + `"]}`, 413, "over 1048576 bytes"},
	} {
		r, err := p.post(c.body)
		require.NoError(t, err, c.want)
		assert.Equal(t, c.status, r.StatusCode, c.want)
		assert.Contains(t, r.Error, c.want)
	}
}

func TestARequestPastItsDeadlineGets504(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1), "-batch-wait=1h", "-timeout=50ms")
	_, err := p.embed("cat")
	assert.ErrorContains(t, err, "504")
	assert.Zero(t, p.metric("ndtorch_calls_queued"))
}

func TestAFullQueueGets503UntilAClientLeaves(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1), "-batch-wait=1h", "-timeout=1h", "-max-queued=1")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"/embed", strings.NewReader(`{"texts": ["cat"]}`))
	require.NoError(t, err)
	go func() { _, _ = p.client.Do(request) }()
	p.awaitMetric("ndtorch_calls_queued", 1)

	r, err := p.post(`{"texts": ["dog"]}`)
	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, r.StatusCode)
	assert.Equal(t, "1", r.Header.Get("Retry-After"))

	leave()
	p.awaitMetric(`embed_requests_total{status="499"}`, 1)
	_, err = p.embed(slices.Repeat([]string{"dog"}, enoughTexts)...)
	assert.NoError(t, err)
}

func TestEnoughRequestsEndTheWaitForCompany(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1), "-batch-wait=1h", "-timeout=1m")
	done := make(chan struct{})
	for i := range enoughTexts {
		go func() {
			defer func() { done <- struct{}{} }()
			text, want := cats(i%(15), 1)
			got, err := p.embed(text)
			assert.NoError(t, err)
			assert.Equal(t, [][]float32{want}, got)
		}()
	}
	for range enoughTexts {
		<-done
	}
}

func TestReloadsUnderLoadLoseNoRequest(t *testing.T) {
	folder := counts(t, t.TempDir(), 1)
	p := start(t, folder)
	var lastScale atomic.Int64
	request := func(n int) error {
		short, _ := cats(n%10, 1)
		long, _ := cats(40, 1)
		got, err := p.embed(short, long)
		if err != nil {
			return err
		}
		scale := int(got[0][2])
		_, first := cats(n%10, scale)
		_, second := cats(40, scale)
		if !assert.ObjectsAreEqual([][]float32{first, second}, got) {
			return errors.Errorf("wrong vectors: %v", got)
		}
		lastScale.Store(int64(scale))
		return nil
	}
	const reloads = 10
	underLoad(t, 16, request, func() {
		for i := 1; i <= reloads; i++ {
			scale := 1 + i%2
			counts(t, folder, scale)
			p.signal(syscall.SIGHUP)
			p.awaitLog("reloaded", i)
			require.Eventually(t, func() bool { return lastScale.Load() == int64(scale) }, patience, time.Millisecond)
		}
	})
	assert.EqualValues(t, reloads, p.metric(`embed_reloads_total{result="ok"}`))
	assert.EqualValues(t, 1, p.metric("ndtorch_models_open"))
	p.awaitMetric("ndtorch_arrays_open", 0)
}

func TestAFailedReloadKeepsTheOldModel(t *testing.T) {
	folder := counts(t, t.TempDir(), 1)
	p := start(t, folder)
	for _, c := range []struct{ file, text, want string }{
		{"model.pt2", "<html>", "an HTML page"},
		{"tokenizer.json", "{", "tokenizer.json"},
	} {
		write(t, counts(t, folder, 2), c.file, c.text)
		p.signal(syscall.SIGHUP)
		p.awaitLog("reload failed.*"+c.want, 1)
		text, want := cats(3, 1)
		got, err := p.embed(text)
		require.NoError(t, err)
		assert.Equal(t, [][]float32{want}, got)
	}
	assert.EqualValues(t, 2, p.metric(`embed_reloads_total{result="failed"}`))
	assert.EqualValues(t, 1, p.metric("ndtorch_models_open"))
}

func TestStoppingAnswersTheRequestsInFlight(t *testing.T) {
	p := start(t, counts(t, t.TempDir(), 1), "-batch-wait=2s")
	answered := make(chan error)
	go func() {
		_, err := p.embed("cat")
		answered <- err
	}()
	p.awaitMetric("ndtorch_calls_queued", 1)
	p.signal(syscall.SIGTERM)
	assert.NoError(t, <-answered)
	assert.NoError(t, p.Wait())
}

func TestAMissingModelStopsTheStart(t *testing.T) {
	out, err := command(filepath.Join(t.TempDir(), "absent")).CombinedOutput()
	assert.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(out), "or hf://OWNER/NAME")
}
