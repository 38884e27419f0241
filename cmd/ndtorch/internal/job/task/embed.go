package task

import (
	"context"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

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
