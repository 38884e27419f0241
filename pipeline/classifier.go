package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
)

// Label is a class, and its score. That is a probability, unless the model is for regression.
type Label struct {
	Name  string
	Score float32
}

// Classifier labels texts, as transformers' pipeline("text-classification") does.
type Classifier struct {
	loaded
	reader *reader
}

// LoadClassifier reads a checkpoint for sequence classification. Close the classifier when done.
func LoadClassifier(dir string, options ...Option) (*Classifier, error) {
	return load(dir, options, func(s *settings, n *network) (*Classifier, error) {
		r, err := openReader(n, s, family.SequenceClassification, transformerModule{})
		return &Classifier{loaded{n}, r}, err
	})
}

// Classify returns all the labels for each text, the best first.
func (c *Classifier) Classify(ctx context.Context, texts []string) ([][]Label, error) {
	encode := func(i int) (tokenize.Encoding, error) { return c.reader.encode(ctx, "", texts[i]) }
	return read(ctx, c.reader, len(texts), encode, func(out result) []Label { return c.network.labels(out.values) })
}

func (n *network) labels(logits []float32) []Label {
	score := func(logit float64) float64 { return logit }
	switch problem := n.config.ProblemType; {
	case problem == "regression" && n.head != family.ImageClassification:
	case problem == "multi_label_classification" || len(logits) == 1:
		score = sigmoid
	default:
		score = softmax(logits)
	}
	labels := make([]Label, len(logits))
	for i, logit := range logits {
		labels[i] = Label{n.config.Label(i), float32(score(float64(logit)))}
	}
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(b.Score, a.Score) })
	return labels
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// softmax returns what gives the probability of one of these logits.
func softmax(logits []float32) func(float64) float64 {
	most, total := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit) - most)
	}
	return func(logit float64) float64 { return math.Exp(logit-most) / total }
}
