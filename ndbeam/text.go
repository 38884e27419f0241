package ndbeam

import (
	"cmp"
	"crypto/rand"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/pipeline"
)

// Text is one element for [Embed], [Rerank], [Classify], [Tag] or [Generate].
type Text struct {
	// ID is copied to the text's result, or to its failure.
	ID   string
	Text string
	// Query is what Rerank scores the text for. The other transforms refuse a text that has one.
	Query string
}

// TextResult is what a transform found for one text. Each sets one field beside the id.
type TextResult struct {
	ID        string
	Embedding []float32         // by Embed
	Score     float32           // by Rerank
	Labels    []pipeline.Label  // by Classify, the likeliest first
	Entities  []pipeline.Entity // by Tag
	Text      string            // by Generate
}

func init() {
	beam.RegisterType(reflect.TypeFor[Text]())
	beam.RegisterType(reflect.TypeFor[TextResult]())
}

// Embed runs a [pipeline.Embedder] on a PCollection<Text>. Each text comes out once, with its
// timestamp and in its window: in results, a PCollection<TextResult>, or in failures, a
// PCollection<Failure>. Only the global window is batched.
//
// Config.Path is a checkpoint's folder on the workers, or hf://OWNER/NAME, which each worker
// fetches. Like Beam's own transforms, Embed panics if the pipeline is built wrongly.
func Embed(s beam.Scope, config Config, texts beam.PCollection) (results, failures beam.PCollection) {
	return transformTexts(s, newTextFn("Embed", config), texts)
}

// Rerank is like [Embed], with a [pipeline.Reranker]. It scores each text for its own query.
func Rerank(s beam.Scope, config Config, texts beam.PCollection) (results, failures beam.PCollection) {
	return transformTexts(s, newTextFn("Rerank", config), texts)
}

// Classify is like [Embed], with a [pipeline.Classifier].
func Classify(s beam.Scope, config Config, texts beam.PCollection) (results, failures beam.PCollection) {
	return transformTexts(s, newTextFn("Classify", config), texts)
}

// Tag is like [Embed], with a [pipeline.Tagger].
func Tag(s beam.Scope, config Config, texts beam.PCollection) (results, failures beam.PCollection) {
	return transformTexts(s, newTextFn("Tag", config), texts)
}

func transformTexts(s beam.Scope, fn *textFn, texts beam.PCollection) (results, failures beam.PCollection) {
	if fn.Path == "" || fn.BatchSize < 0 {
		panic(errors.Errorf("ndbeam: %s with the Path %q and the BatchSize %d: Path must name a checkpoint, and BatchSize must not be negative",
			fn.Task, fn.Path, fn.BatchSize))
	}
	return beam.ParDo2(s.Scope("ndbeam."+fn.Task), fn, texts)
}

func newTextFn(task string, config Config) *textFn {
	return &textFn{
		Key:       rand.Text(),
		Task:      task,
		Path:      config.Path,
		Precision: string(config.Precision),
		BatchSize: cmp.Or(config.BatchSize, defaultBatchSize),
	}
}
