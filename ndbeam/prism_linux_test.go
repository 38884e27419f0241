package ndbeam

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/ndbeam/internal/prismtest"
	"github.com/ndtorch/ndtorch/pipeline"
)

func init() {
	register.Function1x2(stamp)
	register.Function3x1(describe)
	register.Function1x1(failedID)
	register.Function1x1(describeText)
	filesystem.Register("watched", func(context.Context) filesystem.Interface { return watched{} })
}

// watched is a file system that counts its reads. Prism's worker is in this process.
type watched struct{ filesystem.Interface }

var opens atomic.Int64

func (watched) Close() error { return nil }

func (watched) OpenRead(_ context.Context, url string) (io.ReadCloser, error) {
	opens.Inc()
	return os.Open(strings.TrimPrefix(url, "watched://"))
}

// stamp gives a row its id as its time, in seconds.
func stamp(row Row) (beam.EventTime, Row) {
	seconds, _ := strconv.Atoi(row.ID)
	return beam.EventTime(seconds * 1000), row
}

func describe(w beam.Window, time beam.EventTime, row Row) string {
	return fmt.Sprint(w, time, row)
}

func failedID(failure Failure) string { return failure.ID }

func TestOnPrism(t *testing.T) {
	if !prismtest.Isolated(t) {
		return
	}
	const rows, refused, batchSize = 1000, 77, 4

	// run checks each row's result, time and window, and returns the size of the largest batch.
	run := func(t *testing.T, windows *window.Fn, windowAt func(beam.EventTime) beam.Window) int64 {
		inputs := []Row{repeated(refused, 99, 1)}
		var want []string
		for id := range rows {
			if id != refused {
				inputs = append(inputs, repeated(id, id%8, 1+id%3))
				time, result := stamp(counted(id, id%8, 1+id%3))
				want = append(want, describe(windowAt(time), time, result))
			}
		}
		p, s := beam.NewPipelineWithRoot()
		// Reshuffle sends the rows through Beam's coders, and lets it split them into bundles.
		stamped := beam.ParDo(s, stamp, beam.Reshuffle(s, beam.CreateList(s, inputs)))
		results, failures := Predict(s, Config{Path: "watched://" + counts, BatchSize: batchSize}, beam.WindowInto(s, windows, stamped))
		passert.EqualsList(s, beam.WindowInto(s, window.NewGlobalWindows(), beam.ParDo(s, describe, results)), want)
		passert.Equals(s, beam.WindowInto(s, window.NewGlobalWindows(), beam.ParDo(s, failedID, failures)), strconv.Itoa(refused))

		job, err := prism.Execute(t.Context(), p)
		require.NoError(t, err)
		assert.EqualValues(t, 1, opens.Swap(0), "times that the model was read")
		// Prism drops the metrics of some bundles that end at once, so their sums prove nothing.
		batches := job.Metrics().Query(func(r beam.MetricResult) bool { return r.Name() == "batch_rows" }).Distributions()
		require.Len(t, batches, 1)
		return batches[0].Result().Max
	}

	t.Run("the global window is batched", func(t *testing.T) {
		largest := run(t, window.NewGlobalWindows(), func(beam.EventTime) beam.Window { return window.GlobalWindow{} })
		assert.EqualValues(t, batchSize, largest)
	})

	t.Run("other windows are kept", func(t *testing.T) {
		run(t, window.NewFixedWindows(time.Minute), func(at beam.EventTime) beam.Window {
			start := at - at%60_000
			return window.IntervalWindow{Start: start, End: start + 60_000}
		})
	})

	t.Run("a missing model fails the job", func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		Predict(s, Config{Path: "absent.pt2"}, beam.Create(s, repeated(0, 1, 2)))
		_, err := prism.Execute(t.Context(), p)
		assert.ErrorContains(t, err, `load "absent.pt2"`)
	})
}

func describeText(r TextResult) string {
	return fmt.Sprintf("%s %.3v %.3v %q", r.ID, r.Labels, r.Entities, r.Text)
}

func TestLabelsEntitiesAndAnswersPassThroughPrismsCoders(t *testing.T) {
	if !prismtest.Isolated(t) {
		return
	}
	elements, texts := someTexts(20)
	classifier, err := pipeline.LoadClassifier(checkpoint("distilbert_classifier"))
	require.NoError(t, err)
	defer classifier.Close()
	labels, err := classifier.Classify(t.Context(), texts)
	require.NoError(t, err)
	tagger, err := pipeline.LoadTagger(checkpoint("bert_tagger"))
	require.NoError(t, err)
	defer tagger.Close()
	entities, err := tagger.Tag(t.Context(), texts)
	require.NoError(t, err)
	require.NotEmpty(t, entities[0])
	request := generate.Request{Prompt: "say: ", Beams: 2, MaxTokens: 5}
	var want []string
	for i, e := range elements {
		want = append(want, describeText(TextResult{ID: e.ID, Text: answerTo(t, translator, generate.Request{Prompt: "say: " + e.Text, Beams: 2, MaxTokens: 5})}))
		want = append(want, describeText(TextResult{ID: e.ID, Labels: labels[i]}), describeText(TextResult{ID: e.ID, Entities: entities[i]}))
	}

	p, s := beam.NewPipelineWithRoot()
	inputs := beam.Reshuffle(s, beam.CreateList(s, elements))
	classified, _ := Classify(s, Config{Path: checkpoint("distilbert_classifier")}, inputs)
	tagged, _ := Tag(s, Config{Path: checkpoint("bert_tagger")}, inputs)
	answered, _ := Generate(s, Config{Path: generator(translator)}, request, inputs)
	passert.EqualsList(s, beam.ParDo(s, describeText, beam.Reshuffle(s, beam.Flatten(s, classified, tagged, answered))), want)
	_, err = prism.Execute(t.Context(), p)
	require.NoError(t, err)
}
