package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
)

// Embedder turns texts into vectors, as SentenceTransformer(dir).encode does.
type Embedder struct {
	loaded
	reader     *reader
	prompts    prompts
	pooling    pooling
	steps      []func([]float32) []float32
	dimensions int
}

// prompts go before the texts.
type prompts struct{ plain, query, document string }

// LoadEmbedder reads a folder that sentence-transformers saved, or any checkpoint of a text encoder,
// whose tokens are then averaged. Close the embedder when done.
func LoadEmbedder(dir string, options ...Option) (*Embedder, error) {
	return load(dir, options, func(s *settings, n *network) (*Embedder, error) {
		all, err := readModules(dir)
		if err != nil {
			return nil, err
		}
		e := &Embedder{loaded: loaded{n}}
		if e.prompts, err = choosePrompts(all, s.prompts); err != nil {
			return nil, err
		}
		if e.reader, err = openReader(n, s, family.Bare, all.transformer); err != nil {
			return nil, err
		}
		if err := e.readSteps(dir, all.rest); err != nil {
			return nil, err
		}
		if s.dimensions == nil {
			e.dimensions = min(e.dimensions, cmp.Or(max(all.Dimensions, 0), e.dimensions))
		} else if *s.dimensions < 1 || *s.dimensions > e.dimensions {
			return nil, errors.Errorf("WithDimensions(%d): the model's vectors have %d", *s.dimensions, e.dimensions)
		} else {
			e.dimensions = *s.dimensions
		}
		return e, nil
	})
}

func choosePrompts(all modules, given *prompts) (prompts, error) {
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
func (e *Embedder) Dimensions() int { return e.dimensions }

// Embed returns a vector for each text. It adds a prompt only if the checkpoint has a default one.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return e.embed(ctx, e.prompts.plain, texts)
}

// EmbedQueries is Embed with the prompt for what is searched for, if the model has one.
func (e *Embedder) EmbedQueries(ctx context.Context, queries []string) ([][]float32, error) {
	return e.embed(ctx, e.prompts.query, queries)
}

// EmbedDocuments is Embed with the prompt for what is searched, if the model has one.
func (e *Embedder) EmbedDocuments(ctx context.Context, documents []string) ([][]float32, error) {
	return e.embed(ctx, e.prompts.document, documents)
}

func (e *Embedder) embed(ctx context.Context, prompt string, texts []string) ([][]float32, error) {
	skipped := 0
	if prompt != "" && e.pooling.skipsPrompt {
		alone, err := e.reader.encode(ctx, "", prompt)
		if err != nil {
			return nil, errors.WithMessage(err, "pipeline: the prompt")
		}
		// The last token of a text is not part of its prompt.
		if skipped = len(alone.IDs); skipped > 0 && alone.Special[skipped-1] {
			skipped--
		}
	}
	encode := func(i int) (tokenize.Encoding, error) { return e.reader.encode(ctx, prompt, texts[i]) }
	return read(ctx, e.reader, len(texts), encode, func(out result) []float32 {
		vector := e.pooling.apply(out, skipped)
		for _, step := range e.steps {
			vector = step(vector)
		}
		if len(vector) > e.dimensions {
			return slices.Clone(vector[:e.dimensions])
		}
		return vector
	})
}

// readSteps reads the modules that follow the network.
func (e *Embedder) readSteps(dir string, rest []module) (err error) {
	e.pooling.modes = []string{"mean"}
	if c := e.reader.config; c != nil && c.SavedHead() == "ForCausalLM" {
		e.pooling.modes = []string{"lasttoken"}
	}
	if len(rest) > 0 && rest[0].class() == "Pooling" {
		if e.pooling, err = readPooling(dir, rest[0]); err != nil {
			return err
		}
		rest = rest[1:]
	}
	if e.dimensions = e.reader.shape.width; !e.reader.shape.perToken {
		return nil // The folder's model.pt2 gives whole vectors.
	}
	e.dimensions *= len(e.pooling.modes)
	for _, m := range rest {
		step := normalize
		switch m.class() {
		case "Normalize":
			err = readStepConfig(dir, m, nil)
		case "Dense":
			step, e.dimensions, err = readDense(dir, m, e.dimensions)
		case "Dropout":
			continue
		default:
			err = m.unimplemented()
		}
		if err != nil {
			return err
		}
		e.steps = append(e.steps, step)
	}
	return nil
}
