package pipeline

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// ZeroShotClassifier gives texts labels that it was not trained on, as transformers' pipeline("zero-shot-classification")
// does. Its model says whether a text entails a hypothesis that is made of each label.
type ZeroShotClassifier struct {
	reader reader
	zeroShotSettings
	entailment, contradiction int // among the model's logits
	room                      int // for the tokens of a text and a hypothesis
}

type zeroShotSettings struct {
	hypothesis *string
	multiLabel bool
}

// WithHypothesis gives a [ZeroShotClassifier] the sentence in which each label replaces "{}". The default is "This example is {}."
func WithHypothesis(template string) Option {
	return only([]string{"ZeroShotClassifier"}, "WithHypothesis", func(s *settings) { s.hypothesis = &template })
}

// WithMultiLabel has a [ZeroShotClassifier] score each label alone, so that several may be likely, or none.
func WithMultiLabel() Option {
	return only([]string{"ZeroShotClassifier"}, "WithMultiLabel", func(s *settings) { s.multiLabel = true })
}

// LoadZeroShotClassifier reads a classifier of pairs of texts that has the label "entailment". Close it when done.
func LoadZeroShotClassifier(dir string, options ...Option) (*ZeroShotClassifier, error) {
	task := network.Task{Graph: family.Text, Head: family.SequenceClassification}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *ZeroShotClassifier, err error) {
		z := &ZeroShotClassifier{zeroShotSettings: s.zeroShotSettings, entailment: c.Config.Entailment()}
		z.hypothesis = cmp.Or(z.hypothesis, new("This example is {}."))
		if !strings.Contains(*z.hypothesis, "{}") {
			return nil, errors.Errorf("the hypothesis %.100q has no {} for the label", *z.hypothesis)
		}
		if z.entailment < 0 {
			return nil, errors.Errorf("the labels are %.200s, and this needs one named \"entailment\"; if the model has one, name it in config.json's id2label",
				strings.Join(c.Config.Labels(max(c.Labels(), 2)), ", "))
		}
		if z.reader, err = newReader(c, s); err != nil {
			return nil, err
		}
		if err := z.measure(); err != nil {
			_ = z.Close()
			return nil, err
		}
		return z, nil
	})
}

func (z *ZeroShotClassifier) measure() (err error) {
	logits := z.reader.encoder.Width
	if logits < 2 || z.entailment >= logits {
		return errors.Errorf("config.json makes entailment the label %d, and the model gives %d; it needs that and another", z.entailment, logits)
	}
	if z.entailment == 0 { // Python goes by place, and not by name.
		z.contradiction = logits - 1
	}
	z.room, err = z.reader.tokenizer.PairRoom(z.reader.limit)
	return err
}

// Classify returns all the labels for each text, the best first. Their scores add up to 1, unless there is one label or
// the classifier was loaded [WithMultiLabel]. Where a text and a hypothesis are too long together, only the text is cut.
func (z *ZeroShotClassifier) Classify(ctx context.Context, texts, labels []string) ([][]Label, error) {
	z = orZero(z)
	if z.reader.runner != nil && len(labels) == 0 {
		return nil, errors.New("pipeline: there are no labels to choose from")
	}
	// The hypotheses are read once, and only if the call is admitted.
	readHypotheses := sync.OnceValues(func() ([]tokenize.Part, error) { return z.hypotheses(ctx, labels) })
	alone, logits := z.multiLabel || len(labels) == 1, make([][]float32, len(texts))
	err := z.reader.eachText(ctx, len(texts), func(i int, add func(input, int) error, cut func(int) error) error {
		hypotheses, err := readHypotheses()
		if err != nil {
			return err
		}
		whole, err := z.reader.part(ctx, "the text", texts[i], z.room)
		if err != nil {
			return errors.WithMessagef(err, "text %d", i)
		}
		logits[i] = make([]float32, len(labels))
		for k := 0; k < len(labels) && err == nil; k++ {
			text := z.reader.tokenizer.Cut(whole, z.room-hypotheses[k].Len())
			if text.Truncated() {
				if err := cut(i); err != nil {
					return err
				}
			}
			e, _ := z.reader.tokenizer.Join(text, hypotheses[k])
			err = add(input{Input: z.reader.input(e), done: func(row []float32) { logits[i][k] = z.logit(row, alone) }}, len(e.IDs))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all, results := classes{names: labels}, make([][]Label, len(texts))
	if alone {
		all.problem = multiLabel
	}
	for i := range results {
		results[i] = all.labels(logits[i])
	}
	return results, nil
}

// logit returns that of a label. One that is scored alone is set against the contradiction.
func (z *ZeroShotClassifier) logit(row []float32, alone bool) float32 {
	if alone {
		return row[z.entailment] - row[z.contradiction]
	}
	return row[z.entailment]
}

func (z *ZeroShotClassifier) hypotheses(ctx context.Context, labels []string) (_ []tokenize.Part, err error) {
	all := make([]tokenize.Part, len(labels))
	for k, label := range labels {
		all[k], err = z.reader.part(ctx, "the hypothesis", strings.ReplaceAll(*z.hypothesis, "{}", label), z.room-1)
		if err != nil {
			return nil, errors.WithMessagef(err, "label %d", k)
		} else if all[k].Truncated() {
			return nil, errors.Wrapf(ErrTooLong, "the hypothesis of label %d leaves no room for a text in %d tokens", k, z.reader.limit)
		}
	}
	return all, nil
}

// Stats returns the figures now. It works after Close too.
func (z *ZeroShotClassifier) Stats() Stats { return orZero(z).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (z *ZeroShotClassifier) Close() error { return orZero(z).reader.close() }
