package task

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"image"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/file/imagefile"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

func floats(name string, shape []int, lists ...[]float32) sink.Column {
	c := sink.Column{Name: name, Dense: tensor.Dense{Type: tensor.Type{DType: tensor.Float32, Shape: shape}}}
	c.Data = make([]byte, 0, c.Bytes())
	for _, list := range lists {
		for _, x := range list {
			c.Data = binary.LittleEndian.AppendUint32(c.Data, math.Float32bits(x))
		}
	}
	return c
}

func (t *Task) loadEmbedder(dir string, opts Options) error {
	options, embed := opts.forTexts(), (*pipeline.Embedder).Embed
	if opts.Prefix != "" {
		options, embed = append(options, pipeline.WithPrompts(opts.Prefix, opts.Prefix)), (*pipeline.Embedder).EmbedDocuments
	}
	e, err := pipeline.LoadEmbedder(dir, options...)
	t.Closer, t.run = e, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		vectors, err := embed(e, ctx, in.Texts[0])
		return []sink.Column{floats("embedding", []int{len(vectors), e.Dimensions()}, vectors...)}, err
	}
	return err
}

func (t *Task) loadReranker(dir string, opts Options) error {
	if opts.Query == "" {
		const advice = "name the one with the queries with --query-column, or give one --query; to score each text alone, add --task classify"
		t.Columns = append(t.Columns, source.TextColumn{Name: cmp.Or(opts.QueryColumn, "query"), Advice: advice})
	}
	r, err := pipeline.LoadReranker(dir, opts.forTexts()...)
	t.Closer, t.run = r, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		queries := slices.Repeat([]string{opts.Query}, len(in.Numbers))
		if opts.Query == "" {
			queries = in.Texts[1]
		}
		scores, err := rows.ByKey(ctx, queries, in.Texts[0], r.Score)
		return []sink.Column{floats("score", []int{len(scores)}, scores)}, err
	}
	return err
}

// best returns each row's first label.
func best(labels [][]pipeline.Label, err error) ([]sink.Column, error) {
	names, scores := make([]string, len(labels)), make([]float32, len(labels))
	for i, all := range labels {
		names[i], scores[i] = all[0].Name, all[0].Score
	}
	return []sink.Column{sink.TextColumn("label", sink.Text, names), floats("score", []int{len(scores)}, scores)}, err
}

func (t *Task) loadClassifier(dir string, opts Options) error {
	c, err := pipeline.LoadClassifier(dir, opts.forTexts()...)
	t.Closer, t.run = c, func(ctx context.Context, in Rows) ([]sink.Column, error) { return best(c.Classify(ctx, in.Texts[0])) }
	return err
}

func (t *Task) loadImageClassifier(dir string, opts Options) error {
	t.Columns, t.MostRows = nil, 2 // A decoded photo is large.
	c, err := pipeline.LoadImageClassifier(dir, opts.forPipeline()...)
	t.Closer, t.run = c, func(ctx context.Context, in Rows) (_ []sink.Column, err error) {
		images := make([]image.Image, len(in.Numbers))
		for i, path := range in.Texts[0] {
			images[i], err = vision.Open(path)
			if errors.As(err, new(imagefile.NoLibraries)) {
				return nil, rows.Fatal(err)
			} else if err != nil {
				return nil, err
			}
		}
		return best(c.Classify(ctx, images))
	}
	return err
}

func (t *Task) loadTagger(dir string, opts Options) error {
	tagger, err := pipeline.LoadTagger(dir, opts.forPipeline()...)
	t.Closer, t.run = tagger, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		found, err := tagger.Tag(ctx, in.Texts[0])
		lists := make([]string, len(found))
		for i := 0; i < len(found) && err == nil; i++ {
			lists[i], err = listEntities(in.Texts[0][i], found[i])
		}
		return []sink.Column{sink.TextColumn("entities", sink.Entities, lists)}, err
	}
	return err
}

func listEntities(text string, found []pipeline.Entity) (string, error) {
	entities, bytes, characters := make([]sink.Entity, len(found)), 0, 0
	for i, e := range found { // They are in order.
		bytes, characters = e.Span.Start, characters+utf8.RuneCountInString(text[bytes:e.Span.Start])
		entities[i] = sink.Entity{Label: e.Label, Text: e.Text, Start: int64(characters), End: int64(characters + utf8.RuneCountInString(e.Text)), Score: e.Score}
	}
	list, err := json.Marshal(entities)
	return string(list), errors.WithStack(err)
}
