package ndbeam

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
)

func checkpoint(name string) string {
	return filepath.Join(testenv.Root(), "pipeline", "testdata", name)
}

// textBundle drives the DoFn as a runner would, and keeps what it emits.
type textBundle struct {
	*textFn
	results  []TextResult
	times    []beam.EventTime
	failures []Failure
}

func (b *textBundle) emit(at beam.EventTime, r TextResult) {
	b.results, b.times = append(b.results, r), append(b.times, at)
}
func (b *textBundle) fail(_ beam.EventTime, f Failure) { b.failures = append(b.failures, f) }

func beginTexts(t *testing.T, task, name string, w beam.Window, texts ...Text) *textBundle {
	return beginWith(t, newTextFn(task, Config{Path: checkpoint(name), BatchSize: 3}), w, texts...)
}

func beginWith(t *testing.T, fn *textFn, w beam.Window, texts ...Text) *textBundle {
	b := &textBundle{textFn: fn}
	require.NoError(t, b.Setup(t.Context()))
	b.StartBundle(b.emit, b.fail)
	for i, text := range texts {
		require.NoError(t, b.ProcessElement(t.Context(), w, beam.EventTime(i), text, b.emit, b.fail))
	}
	return b
}

func someTexts(count int) (elements []Text, texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprintf("Anna saw %d birds in Paris%s", i, strings.Repeat(" and Rome", i%3)))
		elements = append(elements, Text{ID: strconv.Itoa(i), Text: texts[i]})
	}
	return elements, texts
}

func TestTextsWaitForAFullBatchOnlyInTheGlobalWindow(t *testing.T) {
	elements, _ := someTexts(4)
	b := beginTexts(t, "Embed", "bert", window.GlobalWindow{}, elements...)
	assert.Len(t, b.results, 3)
	require.NoError(t, b.FinishBundle(t.Context(), b.emit, b.fail))
	assert.Equal(t, []beam.EventTime{0, 1, 2, 3}, b.times)
	assert.Len(t, beginTexts(t, "Embed", "bert", window.IntervalWindow{End: 10}, elements...).results, 4)
}

func TestEachTextIsRerankedForItsOwnQuery(t *testing.T) {
	elements, _ := someTexts(3)
	elements[0].Query, elements[1].Query, elements[2].Query = "birds", "birds", "where is Anna"
	reranker, err := pipeline.LoadReranker(checkpoint("bert_reranker"))
	require.NoError(t, err)
	defer reranker.Close()
	results := beginTexts(t, "Rerank", "bert_reranker", window.GlobalWindow{}, elements...).results
	require.Len(t, results, 3)
	for i, e := range elements {
		want, err := reranker.Score(t.Context(), e.Query, []string{e.Text})
		require.NoError(t, err)
		assert.Equal(t, e.ID, results[i].ID)
		assert.InDelta(t, want[0], results[i].Score, 1e-5)
	}
}

func TestABadTextFailsAlone(t *testing.T) {
	elements, _ := someTexts(4)
	elements[0].Query = "ignored"
	elements[2].Text = strings.Repeat("long ", 1<<20)
	b := beginTexts(t, "Tag", "bert_tagger", window.GlobalWindow{}, elements...)
	assert.Equal(t, []beam.EventTime{1, 3}, b.times)
	require.Len(t, b.failures, 2)
	assert.Contains(t, b.failures[0].Error, "Query")
	assert.Equal(t, "2", b.failures[1].ID)
}

func TestAWorkerLoadsACheckpointOnce(t *testing.T) {
	first := newTextFn("Embed", Config{Path: checkpoint("bert")})
	second := *first
	require.NoError(t, first.Setup(t.Context()))
	require.NoError(t, second.Setup(t.Context()))
	assert.Same(t, first.pipeline, second.pipeline)
}

func TestACheckpointThatCannotLoadFailsTheBundle(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	for path, want := range map[string]string{"gs://bucket/bert": "folder on the worker", "hf://owner/name": "cache", "absent": "absent"} {
		for _, task := range []string{"Embed", "Rerank", "Classify", "Tag"} {
			assert.ErrorContains(t, newTextFn(task, Config{Path: path}).Setup(t.Context()), want)
		}
	}
}
