package pipeline_test

import (
	"context"
	"image"
	"image/color"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

type anyPipeline interface {
	Stats() pipeline.Stats
	Close() error
}

// subject is a pipeline of any type. Its results have no type either.
type subject struct {
	anyPipeline
	call func(context.Context, []string) ([]any, error)
}

// The ways in which a pipeline takes a text that is longer than its model's limit.
type longText int

const (
	cuts longText = iota
	readsInWindows
	readsNoText // Its call makes other inputs of the texts.
)

type kind struct {
	long longText
	open func(*testing.T, ...pipeline.Option) subject
	none subject // a nil pointer
}

func kindOf[P anyPipeline, R any](long longText, name string, load func(string, ...pipeline.Option) (P, error), call func(P, context.Context, []string) ([]R, error)) kind {
	of := func(p P) subject {
		return subject{p, func(ctx context.Context, texts []string) ([]any, error) {
			results, err := call(p, ctx, texts)
			if results == nil {
				return nil, err
			}
			all := []any{}
			for _, result := range results {
				all = append(all, result)
			}
			return all, err
		}}
	}
	var none P
	return kind{long, func(t *testing.T, options ...pipeline.Option) subject {
		return of(open(t, load, fixture(name), options...))
	}, of(none)}
}

func imagesOf(texts []string) (images []image.Image) {
	for _, text := range texts {
		picture := image.NewGray(image.Rect(0, 0, 3, 2))
		picture.SetGray(0, 0, color.Gray{Y: uint8(len(text))})
		images = append(images, picture)
	}
	return images
}

// kinds has every pipeline. The tests below hold them all to the same rules.
var kinds = map[string]kind{
	"Embedder":        kindOf(cuts, "mpnet", pipeline.LoadEmbedder, (*pipeline.Embedder).Embed),
	"static Embedder": kindOf(cuts, "static_model2vec", pipeline.LoadEmbedder, (*pipeline.Embedder).Embed),
	"SparseEmbedder":  kindOf(cuts, "bert_sparse", pipeline.LoadSparseEmbedder, (*pipeline.SparseEmbedder).Embed),
	"Classifier":      kindOf(cuts, "modernbert_classifier", pipeline.LoadClassifier, (*pipeline.Classifier).Classify),
	"Tagger":          kindOf(readsInWindows, "bert_tagger", pipeline.LoadTagger, (*pipeline.Tagger).Tag),
	"Reranker": kindOf(cuts, "bert_reranker", pipeline.LoadReranker, func(p *pipeline.Reranker, ctx context.Context, texts []string) ([]float32, error) {
		return p.Score(ctx, "cat", texts)
	}),
	"ZeroShotClassifier": kindOf(cuts, "bert_entailment", pipeline.LoadZeroShotClassifier,
		func(p *pipeline.ZeroShotClassifier, ctx context.Context, texts []string) ([][]pipeline.Label, error) {
			return p.Classify(ctx, texts, []string{"cats", "in"})
		}),
	"Answerer": kindOf(readsInWindows, "bert_answers", pipeline.LoadAnswerer, func(p *pipeline.Answerer, ctx context.Context, texts []string) ([]pipeline.Answer, error) {
		return p.Answer(ctx, "who?", texts)
	}),
	"exported Classifier": kindOf(cuts, "exported/same_size", pipeline.LoadClassifier, (*pipeline.Classifier).Classify),
	"exported Tagger":     kindOf(readsInWindows, "exported/padded", pipeline.LoadTagger, (*pipeline.Tagger).Tag),
	"Detector": kindOf(readsNoText, "exported/softmax_detector", pipeline.LoadDetector,
		func(p *pipeline.Detector, ctx context.Context, texts []string) ([][]pipeline.Object, error) {
			return p.Detect(ctx, imagesOf(texts))
		}),
	"ImageClassifier": kindOf(readsNoText, "vit_classifier", pipeline.LoadImageClassifier,
		func(p *pipeline.ImageClassifier, ctx context.Context, texts []string) ([][]pipeline.Label, error) {
			return p.Classify(ctx, imagesOf(texts))
		}),
}

func eachKind(t *testing.T, test func(*testing.T, kind), long ...longText) {
	for name, k := range kinds {
		if long == nil || slices.Contains(long, k.long) {
			t.Run(name, func(t *testing.T) { test(t, k) })
		}
	}
}

func TestEveryPipelineTakesEmptyInput(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		p := k.open(t)
		assert.Equal(t, []any{}, must(p.call(t.Context(), nil)))
		assert.Len(t, must(p.call(t.Context(), []string{""})), 1)
		assert.Len(t, must(p.call(t.Context(), []string{"", " \n", "cat", ""})), 4)
		assert.ErrorContains(t, errorOf(p.call(context.Context(nil), nil)), "the context is nil")
		assert.ErrorContains(t, errorOf(k.none.call(t.Context(), nil)), "zero-value")
		assert.ErrorContains(t, k.none.Close(), "zero-value")
		assert.Zero(t, k.none.Stats())
	})
}

func TestNoResultDependsOnItsNeighbours(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		p, texts := k.open(t), manyTexts(40)
		together := must(p.call(t.Context(), texts))
		var callers sync.WaitGroup
		for i := range texts {
			callers.Go(func() {
				if i%5 == 0 && k.long != readsNoText {
					assert.Regexp(t, "text 1: .*not valid UTF-8 at byte 3", errorOf(p.call(t.Context(), []string{"fine", "caf\xe9"})))
				}
				alone, err := p.call(t.Context(), texts[i:i+1])
				assert.NoError(t, err)
				assert.Equal(t, together[i:i+1], alone)
			})
		}
		callers.Wait()
		assert.Zero(t, p.Stats().Waiting)
	})
}

func TestEveryPipelineThatCutsSaysSo(t *testing.T) {
	texts := []string{"cat", strings.Repeat("the cat ", 200), "in", strings.Repeat("in ", 200)}
	eachKind(t, func(t *testing.T, k kind) {
		var cut []int
		p := k.open(t, pipeline.OnTruncation(func(_ context.Context, i int) { cut = append(cut, i) }))
		must(p.call(t.Context(), texts))
		_, err := k.open(t, pipeline.WithoutTruncation()).call(t.Context(), texts)
		if k.long == cuts {
			assert.Equal(t, []int{1, 3}, cut)
			assert.ErrorIs(t, err, pipeline.ErrTooLong)
		} else {
			assert.Empty(t, cut)
			assert.NoError(t, err)
		}
		assert.EqualValues(t, len(cut), p.Stats().Truncated)
	}, cuts, readsInWindows)
}

func TestAHugeTextTakesLittleMemory(t *testing.T) {
	huge := strings.Repeat("The cat in. ", 100_000_000/12)
	eachKind(t, func(t *testing.T, k kind) {
		p := k.open(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := p.call(t.Context(), []string{huge})
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(10e6))
		if k.long == cuts {
			assert.Equal(t, must(p.call(t.Context(), []string{huge[:5000]})), got)
		} else {
			assert.ErrorIs(t, err, pipeline.ErrTooLong)
		}
	}, cuts, readsInWindows)
}

func TestEveryPipelineStopsWithItsContextAndCloses(t *testing.T) {
	texts, e := slices.Repeat(manyTexts(100), 2000), must(engine.Get())
	eachKind(t, func(t *testing.T, k kind) {
		models, p := e.Stats().Models, k.open(t)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- errorOf(p.call(ctx, texts)) }()
		require.Eventually(t, func() bool { return p.Stats().Batches > 0 }, time.Minute, time.Millisecond)
		cancel()
		require.ErrorIs(t, <-done, context.Canceled)
		assert.Less(t, p.Stats().Inputs, int64(len(texts)))
		require.ErrorIs(t, errorOf(p.call(ctx, texts[:1])), context.Canceled)

		// Close waits for a call that has begun.
		before := p.Stats().Batches
		go func() { done <- errorOf(p.call(t.Context(), texts[:300])) }()
		require.Eventually(t, func() bool { return p.Stats().Batches > before }, time.Minute, time.Millisecond)
		require.NoError(t, p.Close())
		require.NoError(t, <-done)
		assert.ErrorIs(t, errorOf(p.call(t.Context(), texts[:1])), model.ErrClosed)
		assert.Equal(t, models, e.Stats().Models)
	})
}
