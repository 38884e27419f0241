// Package pipeline takes a checkpoint's folder from texts or images to results, as Python's
// sentence-transformers and transformers do:
//
//	dir, err := hub.Fetch(ctx, "sentence-transformers/all-MiniLM-L6-v2")
//	embedder, err := pipeline.LoadEmbedder(dir)
//	vectors, err := embedder.Embed(ctx, texts)
//
// An [Embedder] and a [SparseEmbedder] give vectors, and a [Reranker] scores documents for a query.
// A [Classifier] and an [ImageClassifier] give their own labels, and a [ZeroShotClassifier] gives yours.
// A [Tagger] finds entities, and an [Answerer] finds the answer to a question.
//
// Each is safe to share, and returns plain Go values in the order given. Texts are not padded, except SigLIP's. A
// long list is split over the cores, and calls that are waiting are merged; neither changes a result.
// A call whose context ends returns at once. A call after Close returns [model.ErrClosed].
package pipeline

import (
	"context"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/model"
)

// ErrTooLong is a text past a limit: the model's with [WithoutTruncation], or that of a pipeline that cuts nothing.
var ErrTooLong = errors.New("the text is too long")

// Option configures a load. A pipeline refuses one that does not apply to it.
type Option func(*settings)

type settings struct {
	pipeline string // the name of the type that is being loaded
	mistake  error  // in the options

	source    network.Source
	precision model.Precision
	threshold *float64
	textSettings
	vectorSettings
	zeroShotSettings
	emptyAnswers bool
}

type textSettings struct {
	maxTokens    *int
	refusesLong  bool
	onTruncation func(context.Context, int)
}

type vectorSettings struct {
	dimensions *int
	prompts    *prompts
}

// only returns an option that all but some pipelines refuse.
func only(pipelines []string, option string, set func(*settings)) Option {
	return func(s *settings) {
		set(s)
		if !slices.Contains(pipelines, s.pipeline) {
			s.mistake = errors.Errorf("%s is only for these pipelines: %s", option, strings.Join(pipelines, ", "))
		}
	}
}

// WithPrecision trades accuracy for speed, as [model.WithPrecision] does.
func WithPrecision(p model.Precision) Option { return func(s *settings) { s.precision = p } }

// WithFS reads the checkpoint's folder, and an adapter's, from fsys, such as an embed.FS.
func WithFS(fsys fs.FS) Option { return func(s *settings) { s.source.FS = fsys } }

// WithAdapter merges a LoRA into the weights as they load, as [model.WithAdapter] does. If its folder also has
// a tokenizer or sentence-transformers' modules, those are used.
func WithAdapter(dir string) Option { return func(s *settings) { s.source.Adapter = dir } }

// WithMaxTokens replaces the checkpoint's limit on a text's tokens, special ones included. It cannot
// be more than the model has positions for.
func WithMaxTokens(n int) Option { return func(s *settings) { s.maxTokens = &n } }

// WithoutTruncation makes a text past the limit an error that matches [ErrTooLong]. By default it
// is cut, as in Python.
func WithoutTruncation() Option { return func(s *settings) { s.refusesLong = true } }

// OnTruncation has a call that succeeds pass report its context and the index of each text that it
// cut, in order, before it returns.
func OnTruncation(report func(ctx context.Context, index int)) Option {
	return func(s *settings) { s.onTruncation = report }
}

// WithDimensions has an [Embedder] or an [ImageEmbedder] keep the first n numbers of each vector, for a model that was
// trained to allow it. As in Python, they are not normalised again.
func WithDimensions(n int) Option {
	return only([]string{"Embedder", "ImageEmbedder"}, "WithDimensions", func(s *settings) { s.dimensions = &n })
}

// WithPrompts gives an [Embedder] the words to put before each query and each document, in place of
// the checkpoint's. E5 models need "query: " and "passage: ".
func WithPrompts(query, document string) Option {
	return only([]string{"Embedder"}, "WithPrompts", func(s *settings) { s.prompts = &prompts{query: query, document: document} })
}

// load applies the options, opens the checkpoint for build, and names the folder in an error, with the right pipeline if P is not.
func load[P any](dir string, options []Option, task network.Task, build func(*network.Checkpoint, *settings) (*P, error)) (_ *P, err error) {
	defer func() { err = errors.Wrapf(err, "pipeline: load %q", dir) }()
	s := settings{pipeline: reflect.TypeFor[P]().Name(), source: network.Source{Path: dir}}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	switch {
	case s.mistake != nil:
		return nil, s.mistake
	case task.Graph != family.Text && (s.maxTokens != nil || s.refusesLong || s.onTruncation != nil):
		return nil, errors.New("the options for tokens and truncation do not apply to images or sound")
	}
	defer func() { err = network.Redirect(err, s.source, s.pipeline) }()
	c, err := network.Open(s.source, task)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	p, err := build(c, &s)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Stats is what a pipeline has done since it was loaded, and what waits now.
type Stats struct {
	// Batches counts the batches that have started, and Inputs and Tokens what was in them. An input is
	// a text, a pair, an image, or a window of a long text.
	Batches, Inputs, Tokens int64
	// Truncated counts the texts that were cut.
	Truncated int64
	// Waiting counts the inputs that are ready, and wait for a worker. For a static embedding it counts runs of texts.
	Waiting int64
}
