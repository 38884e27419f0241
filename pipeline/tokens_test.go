package pipeline_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestACheckpointMayCutOnTheLeft(t *testing.T) {
	dir := edited(t, "bert_reranker", "tokenizer_config.json", map[string]any{"truncation_side": "left", "model_max_length": 7})
	r := open(t, pipeline.LoadReranker, dir)
	assert.Equal(t, must(r.Score(t.Context(), "the in", []string{"in the"})), must(r.Score(t.Context(), ", , the in", []string{", , , in the"})))
}

func TestLowerCasingSparesSpecialTokens(t *testing.T) {
	dir := edited(t, "bert", "tokenizer_config.json", map[string]any{"do_lower_case": false, "pad_token": "[E1]"})
	file := filepath.Join(dir, "tokenizer.json")
	require.NoError(t, os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte("##z"), []byte("[E1]"), 1), 0o644))
	e := open(t, pipeline.LoadEmbedder, dir) // Its sentence_bert_config.json asks for lower case.
	got := must(e.Embed(t.Context(), []string{"THE [E1]"}))
	assert.EqualValues(t, 4, e.Stats().Tokens)
	assert.Equal(t, must(e.Embed(t.Context(), []string{"the [E1]"})), got)
}

func TestAHugeQueryCostsNoMoreForManyDocuments(t *testing.T) {
	r, query := open(t, pipeline.LoadReranker, fixture("bert_reranker")), strings.Repeat("a", 256<<10)
	cost := func(documents int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(r.Score(t.Context(), query, slices.Repeat([]string{"the cat"}, documents)))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, cost(20), 2*cost(1))
}

// fillTheGate takes every worker's place until the test ends, and returns what counts the calls that wait.
func fillTheGate(t *testing.T) func() int {
	g := gate.Of(must(engine.Get()))
	for range g.Limits().Workers {
		grant := must(g.Acquire(t.Context(), new(gate.Source), true))
		t.Cleanup(func() { g.Release(grant) })
	}
	return func() int {
		_, queued := g.Load()
		return queued
	}
}

func TestHugeTextsWaitAtTheGateToBeTokenized(t *testing.T) {
	r, tagger := open(t, pipeline.LoadReranker, fixture("bert_reranker")), open(t, pipeline.LoadTagger, fixture("bert_tagger"))
	e, huge := open(t, pipeline.LoadEmbedder, fixture("bert")), strings.Repeat("a", 256<<10)
	queued := fillTheGate(t)
	for name, call := range map[string]func(context.Context) error{
		"query":    func(ctx context.Context) error { return errorOf(r.Score(ctx, huge, []string{"a"})) },
		"document": func(ctx context.Context) error { return errorOf(r.Score(ctx, "a", []string{huge})) },
		"embedded": func(ctx context.Context) error { return errorOf(e.Embed(ctx, []string{huge})) },
		"tagged":   func(ctx context.Context) error { return errorOf(tagger.Tag(ctx, []string{huge})) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- call(ctx) }()
		// The call counts as waiting, and so does its turn.
		assert.Eventually(t, func() bool { return queued() == 2 }, time.Minute, time.Millisecond, name)
		cancel()
		require.ErrorIs(t, <-result, context.Canceled, name)
	}
	assert.Zero(t, r.Stats().Batches+e.Stats().Batches+tagger.Stats().Batches)
}

func TestOnlyTwoOfTheLargestTextsAreTaggedAtOnce(t *testing.T) {
	const calls = 5
	tagger, texts := open(t, pipeline.LoadTagger, fixture("bert_tagger")), []string{strings.Repeat("a", 2<<20)}
	queued := fillTheGate(t)
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range calls {
		callers.Go(func() { assert.ErrorIs(t, errorOf(tagger.Tag(ctx, texts)), context.Canceled) })
	}
	assert.Eventually(t, func() bool { return queued() == calls+2 }, time.Minute, time.Millisecond)
	assert.Never(t, func() bool { return queued() > calls+2 }, 100*time.Millisecond, time.Millisecond)
	cancel()
	callers.Wait()
}
