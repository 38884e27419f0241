package task

import (
	"cmp"
	"context"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadSparseEmbedder(dir string, opts Options) error {
	e, err := pipeline.LoadSparseEmbedder(dir, opts.forTexts()...)
	t.Closer, t.run = e, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		vectors, err := e.Embed(ctx, in.Texts[0])
		indices, values := make([][]int, len(vectors)), make([][]float32, len(vectors))
		for i, v := range vectors {
			indices[i], values[i] = v.Indices, v.Values
		}
		first, firstErr := lists("indices", sink.Integers, indices)
		second, secondErr := lists("values", sink.Floats, values)
		return []sink.Column{first, second}, cmp.Or(err, firstErr, secondErr)
	}
	return err
}
