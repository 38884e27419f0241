package pipeline

import (
	"cmp"
	"context"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
)

// Reranker scores how well documents answer a query, as CrossEncoder(dir).predict does.
type Reranker struct {
	loaded
	reader   *reader
	prompt   string
	activate func(float64) float64
}

// LoadReranker reads a cross-encoder: a classifier of pairs of texts with a single output. Close it when done.
func LoadReranker(dir string, options ...Option) (*Reranker, error) {
	return load(dir, options, func(s *settings, n *network) (*Reranker, error) {
		all, err := readModules(dir)
		if err != nil {
			return nil, err
		}
		r := &Reranker{loaded: loaded{n}, prompt: all.Prompts[all.DefaultPrompt]}
		if r.reader, err = openReader(n, s, family.SequenceClassification, all.transformer); err != nil {
			return nil, err
		} else if len(all.rest) > 0 {
			return nil, all.rest[0].unimplemented()
		} else if count := n.config.LabelCount(); count != 1 {
			return nil, errors.Errorf("the model gives %d scores for a pair, and a reranker needs one; use LoadClassifier", count)
		}
		var c struct {
			Older string `json:"sbert_ce_default_activation_function"`
			Newer struct {
				Activation string `json:"activation_fn"`
			} `json:"sentence_transformers"`
		}
		if err := n.config.Decode(&c); err != nil {
			return nil, err
		}
		r.activate, err = torchActivation(cmp.Or(all.Activation, c.Newer.Activation, c.Older, "torch.nn.Sigmoid"))
		return r, err
	})
}

// Score returns a score for each document, which is higher for a better answer. Where a pair is too
// long, the longer of the two is cut.
func (r *Reranker) Score(ctx context.Context, query string, documents []string) ([]float32, error) {
	// The query is read once, and only if the call is admitted.
	readQuery := sync.OnceValues(func() (*tokenize.Pairs, error) {
		return r.reader.tokenizer.Pairs(query, r.reader.options(ctx, r.prompt))
	})
	encode := func(i int) (tokenize.Encoding, error) {
		pairs, err := readQuery()
		if err != nil {
			return tokenize.Encoding{}, err
		}
		return pairs.Encode(documents[i])
	}
	return read(ctx, r.reader, len(documents), encode, func(out result) float32 { return float32(r.activate(float64(out.values[0]))) })
}
