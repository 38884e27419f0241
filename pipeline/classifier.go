package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Label is a class, and its score. That is a probability, unless the model is for regression.
type Label struct {
	Name  string
	Score float32
}

// Classifier labels texts, as transformers' pipeline("text-classification") does.
type Classifier struct {
	reader  reader
	classes classes
}

// LoadClassifier reads a checkpoint for sequence classification. Close the classifier when done.
func LoadClassifier(dir string, options ...Option) (*Classifier, error) {
	task := network.Task{Graph: family.Text, Head: family.SequenceClassification}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (*Classifier, error) {
		r, err := newReader(c, s)
		if err != nil {
			return nil, err
		}
		return &Classifier{r, classesOf(c, r.runner)}, nil
	})
}

// Classify returns all the labels for each text, the best first.
func (c *Classifier) Classify(ctx context.Context, texts []string) ([][]Label, error) {
	c = orZero(c)
	return read(ctx, &c.reader, c.reader.plain(ctx, "", texts), c.classes.labels)
}

// Stats returns the figures now. It works after Close too.
func (c *Classifier) Stats() Stats { return orZero(c).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (c *Classifier) Close() error { return orZero(c).reader.close() }

const multiLabel = "multi_label_classification"

// classes turns logits into labels.
type classes struct {
	names   []string
	problem string
}

func classesOf(c *network.Checkpoint, r *runner) classes {
	problem := c.Config.ProblemType
	if problem == "regression" && r.images { // transformers' pipeline for images has no such case.
		problem = ""
	}
	return classes{c.Config.Labels(r.encoder.Width), problem}
}

func (c classes) labels(logits []float32) []Label {
	score := identity
	switch {
	case c.problem == "regression":
	case c.problem == multiLabel || len(logits) == 1:
		score = sigmoid
	default:
		score = softmax(logits)
	}
	labels := make([]Label, len(logits))
	for i, logit := range logits {
		labels[i] = Label{c.names[i], float32(score(float64(logit)))}
	}
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
	return labels
}

func identity(x float64) float64 { return x }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// softmax returns what gives the probability of one of these logits.
func softmax(logits []float32) func(float64) float64 {
	most, total := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit) - most)
	}
	return func(logit float64) float64 { return math.Exp(logit-most) / total }
}
