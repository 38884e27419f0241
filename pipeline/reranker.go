package pipeline

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Reranker scores how well documents answer a query, as CrossEncoder(dir).predict does.
type Reranker struct {
	reader   reader
	prompt   string
	activate func(float64) float64
}

// LoadReranker reads a cross-encoder: a classifier of pairs of texts with a single output, or a language model that
// answers yes or no. Close it when done.
func LoadReranker(dir string, options ...Option) (*Reranker, error) {
	task := network.Task{Graph: family.Text, Head: family.SequenceClassification, Modules: true}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *Reranker, err error) {
		r := &Reranker{prompt: c.Sentence.Prompts[c.Sentence.DefaultPrompt]}
		if c.Asked, err = answersOf(c); err != nil {
			return nil, err
		}
		if r.activate, err = activationOf(c); err != nil {
			return nil, err
		}
		if r.reader, err = newReader(c, s); err != nil {
			return nil, err
		}
		if count := r.reader.encoder.Width; count != max(1, len(c.Asked)) {
			_ = r.Close()
			return nil, errors.Errorf("the model gives %d scores for a pair, and a reranker needs one", count)
		}
		return r, nil
	})
}

// answersOf returns a language model's token for yes, and then the one for no if that counts. A classifier has none.
func answersOf(c *network.Checkpoint) ([]int, error) {
	switch {
	case c.Head != family.CausalLM:
		return nil, c.Sentence.CheckAlone()
	case c.Sentence.ScoresLogits():
		return c.Sentence.ScoredTokens()
	}
	tokenizer, err := tokenize.Load(c.TokenizerFolder)
	if err != nil {
		return nil, errors.WithMessage(err, "tokenizer")
	}
	yes, saysYes := tokenizer.ID("yes")
	no, saysNo := tokenizer.ID("no")
	if !saysYes || !saysNo {
		return nil, errors.New(`a language model reranks with the tokens "yes" and "no", which this one lacks; save it with a LogitScore module that names others`)
	}
	// Python would put the two texts end to end, and nothing there asks for a yes or a no.
	if templates, err := tokenizer.ChatTemplates(); err == nil && len(templates.Sources) == 0 {
		return nil, errors.New("a language model needs a prompt to rerank, and the folder has no chat template; " + savePairTemplate)
	}
	return []int{yes, no}, nil
}

var activations = map[string]func(float64) float64{
	"linear": identity, "sigmoid": sigmoid, "tanh": math.Tanh,
	"relu": func(x float64) float64 { return max(x, 0) },
	"gelu": func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 },
}

// activationOf returns what takes a cross-encoder's logit to its score.
func activationOf(c *network.Checkpoint) (func(float64) float64, error) {
	var config struct {
		Older string `json:"sbert_ce_default_activation_function"`
		Newer struct {
			Activation string `json:"activation_fn"`
		} `json:"sentence_transformers"`
	}
	if err := c.Config.Decode(&config); err != nil {
		return nil, err
	}
	name, err := checkpoint.Activation(cmp.Or(c.Sentence.Activation, config.Newer.Activation, config.Older, "torch.nn.Sigmoid"))
	return activations[name], err
}

// Score returns a score for each document, which is higher for a better answer. Where a pair is too
// long, the longer of the two is cut, or the end of the conversation if the model has a chat template.
func (r *Reranker) Score(ctx context.Context, query string, documents []string) ([]float32, error) {
	r = orZero(r)
	return read(ctx, &r.reader, r.pairs(ctx, query, documents), func(logits []float32) float32 {
		odds := logits[0]
		if len(logits) > 1 { // of yes against no
			odds -= logits[1]
		}
		return float32(r.activate(float64(odds)))
	})
}

func (r *Reranker) pairs(ctx context.Context, query string, documents []string) job {
	if m := r.reader.messenger; m != nil {
		return m.pairs(ctx, r.prompt, query, documents)
	}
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
	return job{count: len(documents), encode: encode}
}

// Stats returns the figures now. It works after Close too.
func (r *Reranker) Stats() Stats { return orZero(r).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (r *Reranker) Close() error { return orZero(r).reader.close() }
