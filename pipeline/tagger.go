package pipeline

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// Entity is a run of words with one label, such as a person's name.
type Entity struct {
	Label, Text string // Text is the part of the input that Span covers.
	Span        tokenizer.Span
	Score       float32 // the mean of its words' probabilities
}

// Tagger finds entities in texts, as transformers' pipeline("token-classification") does with
// aggregation_strategy="first".
type Tagger struct {
	reader reader
	labels []string
}

// LoadTagger reads a checkpoint for token classification. Close the tagger when done.
func LoadTagger(dir string, options ...Option) (*Tagger, error) {
	task := network.Task{Graph: family.Text, Head: family.TokenClassification}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (*Tagger, error) {
		r, err := newReader(c, s)
		if err != nil {
			return nil, err
		}
		return &Tagger{r, c.Config.Labels(r.encoder.Width)}, nil
	})
}

// Tag returns each text's entities, in order. No text is cut: one past the model's limit is read in
// windows that overlap. One of more than 2 MiB is an error that matches [ErrTooLong].
func (t *Tagger) Tag(ctx context.Context, texts []string) ([][]Entity, error) {
	t = orZero(t)
	entities := make([][]Entity, len(texts))
	err := t.reader.each(ctx, len(texts), func(i int, add func(input, int) error) error {
		return errors.WithMessagef(t.tag(ctx, texts[i], &entities[i], add), "text %d", i)
	})
	if err != nil {
		return nil, err
	}
	return entities, nil
}

// Stats returns the figures now. It works after Close too.
func (t *Tagger) Stats() Stats { return orZero(t).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (t *Tagger) Close() error { return orZero(t).reader.close() }

// tag adds a text's windows. The last of them to be done sets its entities.
func (t *Tagger) tag(ctx context.Context, text string, entities *[]Entity, add func(input, int) error) error {
	release, err := holdWhole(ctx, text)
	if err != nil {
		return err
	}
	defer release()
	e, err := t.reader.tokenizer.Encode(text, tokenize.Options{Turn: turn(ctx)})
	first := slices.Index(e.Special, false)
	if err != nil || first < 0 {
		return err
	}
	end := len(e.IDs)
	for e.Special[end-1] {
		end--
	}
	room := t.reader.limit - first - (len(e.IDs) - end)
	if room < 1 {
		return errors.Errorf("a limit of %d tokens leaves no room for words", t.reader.limit)
	}
	all := windows(first, end, room)
	guesses, left := make([]guess, len(e.IDs)), atomic.NewInt64(int64(len(all)))
	for _, w := range all {
		framed := func(of []int) []int { return slices.Concat(of[:first], of[w.from:w.to], of[end:]) }
		in := input{Input: t.reader.input(tokenize.Encoding{IDs: framed(e.IDs), TypeIDs: framed(e.TypeIDs)})}
		in.done = func(logits []float32) {
			for token := w.keptFrom; token < w.keptTo; token++ {
				guesses[token] = likeliest(logits[(first+token-w.from)*len(t.labels):][:len(t.labels)])
			}
			if left.Dec() == 0 {
				*entities = t.entities(text, e, guesses)
			}
		}
		if err := add(in, len(in.IDs)); err != nil {
			return err
		}
	}
	return nil
}

// A window is the tokens that the model reads at once, and those whose labels are taken from it.
type window struct{ from, to, keptFrom, keptTo int }

// windows covers some tokens, so that each is labelled with context on both sides.
func windows(first, end, size int) (all []window) {
	margin := size / 8
	for kept := first; kept < end; kept = all[len(all)-1].keptTo {
		from := max(first, min(kept-margin, end-size))
		w := window{from, min(from+size, end), kept, from + size - margin}
		if w.to == end {
			w.keptTo = end
		}
		all = append(all, w)
	}
	return all
}
