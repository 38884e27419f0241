package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Embedder turns texts into vectors, as SentenceTransformer(dir).encode does.
type Embedder struct {
	reader     reader
	static     *static // nil for a network
	prompts    prompts
	dimensions int
}

// prompts go before the texts.
type prompts struct{ plain, query, document string }

// LoadEmbedder reads a folder that sentence-transformers or model2vec saved, or any checkpoint of a text
// encoder, whose tokens are then averaged. CLIP and SigLIP give the vectors of get_text_features. Close the embedder when done.
func LoadEmbedder(dir string, options ...Option) (*Embedder, error) {
	task := network.Task{Graph: family.Text, Head: family.Bare, Modules: true}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *Embedder, err error) {
		e := &Embedder{}
		if e.prompts, err = choosePrompts(c.Sentence, s.prompts); err != nil {
			return nil, err
		}
		if c.Static != nil {
			e.static, err = loadStatic(c, s, &e.reader)
		} else {
			e.reader, err = newReader(c, s)
		}
		if err != nil {
			return nil, err
		}
		if e.dimensions, err = chooseDimensions(c, s, e.reader.runner); err != nil {
			return nil, err
		}
		return e, nil
	})
}

// chooseDimensions returns how many of a vector's numbers to keep. After an error, it has closed the runner.
func chooseDimensions(c *network.Checkpoint, s *settings, r *runner) (int, error) {
	whole := r.encoder.Width
	kept := *cmp.Or(s.dimensions, new(min(whole, cmp.Or(max(c.Sentence.Dimensions, 0), whole))))
	if kept < 1 || kept > whole {
		_ = r.close()
		return 0, errors.Errorf("WithDimensions(%d): the model's vectors have %d", kept, whole)
	}
	return kept, nil
}

func choosePrompts(all *checkpoint.Sentence, given *prompts) (prompts, error) {
	plain, found := all.Prompts[all.DefaultPrompt]
	// In sentence-transformers 6 every model has these two, if only as empty ones. So it never falls back on "passage".
	if !found && !slices.Contains([]string{"", "query", "document"}, all.DefaultPrompt) {
		return prompts{}, errors.Errorf("config_sentence_transformers.json has no prompt named %.40q, which is its default", all.DefaultPrompt)
	} else if given != nil {
		return prompts{plain, given.query, given.document}, nil
	}
	return prompts{plain, all.Prompts["query"], all.Prompts["document"]}, nil
}

// Dimensions returns the length of a vector.
func (e *Embedder) Dimensions() int { return orZero(e).dimensions }

// Embed returns a vector for each text. It adds a prompt only if the checkpoint has a default one.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	e = orZero(e)
	return e.embed(ctx, noTask, e.prompts.plain, texts)
}

// EmbedQueries is Embed with the prompt for what is searched for, if the model has one.
func (e *Embedder) EmbedQueries(ctx context.Context, queries []string) ([][]float32, error) {
	e = orZero(e)
	return e.embed(ctx, queryTask, e.prompts.query, queries)
}

// EmbedDocuments is Embed with the prompt for what is searched, if the model has one.
func (e *Embedder) EmbedDocuments(ctx context.Context, documents []string) ([][]float32, error) {
	e = orZero(e)
	return e.embed(ctx, documentTask, e.prompts.document, documents)
}

func (e *Embedder) embed(ctx context.Context, task, prompt string, texts []string) ([][]float32, error) {
	if e.static != nil {
		return e.static.embed(ctx, prompt, texts, e.dimensions)
	}
	all := e.reader.texts(ctx, task, prompt, texts)
	if e.reader.messenger == nil && prompt != "" && e.reader.encoder.SkipsPrompt {
		alone, err := e.reader.encode(ctx, "", prompt)
		if err != nil {
			return nil, errors.WithMessage(err, "pipeline: the prompt")
		}
		all.prompt = len(alone.IDs)
		if all.prompt > 0 && e.reader.tokenizer.IsListed(alone.IDs[all.prompt-1]) { // sentence-transformers takes it for a text's last token.
			all.prompt--
		}
	}
	return read(ctx, &e.reader, all, e.keep)
}

func (e *Embedder) keep(vector []float32) []float32 { return slices.Clone(vector[:e.dimensions]) }

// Stats returns the figures now. It works after Close too.
func (e *Embedder) Stats() Stats { return orZero(e).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (e *Embedder) Close() error { return orZero(e).reader.close() }
