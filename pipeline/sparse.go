package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// SparseVector has a weight for some of the tokens of a vocabulary. All the others have 0.
type SparseVector struct {
	Indices []int // the tokens' ids, in rising order
	Values  []float32
}

// SparseEmbedder turns texts into sparse vectors with a SPLADE model, as SparseEncoder(dir).encode does.
type SparseEmbedder struct {
	reader reader
	prompt string
	most   int // weights in a vector, or 0 for no limit
}

// LoadSparseEmbedder reads a SPLADE model that sentence-transformers saved, or any checkpoint that predicts
// masked words. Close the embedder when done.
func LoadSparseEmbedder(dir string, options ...Option) (*SparseEmbedder, error) {
	task := network.Task{Graph: family.Text, Head: family.MaskedLM, Modules: true}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (*SparseEmbedder, error) {
		prompts, err := choosePrompts(c.Sentence, nil)
		if err != nil {
			return nil, err
		}
		r, err := newReader(c, s)
		if err != nil {
			return nil, err
		}
		return &SparseEmbedder{r, prompts.plain, c.Sentence.ActiveDimensions}, nil
	})
}

// Dimensions returns the size of the vocabulary, which every index is below.
func (e *SparseEmbedder) Dimensions() int {
	if orZero(e).reader.runner == nil {
		return 0
	}
	return e.reader.encoder.Width
}

// Embed returns a vector for each text. It adds a prompt only if the checkpoint has a default one.
func (e *SparseEmbedder) Embed(ctx context.Context, texts []string) ([]SparseVector, error) {
	e = orZero(e)
	return read(ctx, &e.reader, e.reader.texts(ctx, noTask, e.prompt, texts), e.sparse)
}

func (e *SparseEmbedder) sparse(weights []float32) SparseVector {
	indices := []int{}
	for i, weight := range weights {
		if weight != 0 {
			indices = append(indices, i)
		}
	}
	if e.most > 0 && len(indices) > e.most {
		slices.SortStableFunc(indices, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
		indices = slices.Sorted(slices.Values(indices[:e.most]))
	}
	values := make([]float32, len(indices))
	for k, i := range indices {
		values[k] = weights[i]
	}
	return SparseVector{indices, values}
}

// Stats returns the figures now. It works after Close too.
func (e *SparseEmbedder) Stats() Stats { return orZero(e).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (e *SparseEmbedder) Close() error { return orZero(e).reader.close() }
