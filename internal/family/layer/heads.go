package family

import "github.com/ndtorch/ndtorch/internal/compile/build"

// textHeads has what differs among the heads of text models. Each takes the last hidden state.
type textHeads struct {
	pooled   func(x value) value // the bare model's pooler_output; may be nil
	classify func(x value) value // the logits of each text
	predict  func(x value) value // the logits of each token's word
	// prepare comes before the heads that label tokens; may be nil.
	prepare func(x value) value
}

// top adds the model's head. The last hidden state follows a head's own outputs.
func (m *model) top(x value, h textHeads) {
	prepared := func() value {
		if h.prepare != nil {
			return h.prepare(x)
		}
		return x
	}
	switch m.Head {
	case Bare:
	case SequenceClassification:
		m.output("logits", h.classify(x))
	case MaskedLM:
		m.tokenOutput("logits", h.predict(x))
	case TokenClassification:
		m.tokenOutput("logits", m.linear("classifier", prepared(), m.LabelCount()))
	case QuestionAnswering:
		ends := m.linear("qa_outputs", prepared(), 2)
		m.tokenOutput("start_logits", ends.Select(1, 0))
		m.tokenOutput("end_logits", ends.Select(1, 1))
	default:
		m.refuse(Unimplemented("architectures", m.Architectures))
	}
	m.tokenOutput("last_hidden_state", x)
	if m.Head == Bare && h.pooled != nil && m.Has("pooler.dense.weight") {
		m.output("pooler_output", h.pooled(x))
	}
}

// pooler is BERT's summary of a text, under a name.
func (m *model) pooler(name string, texts build.Texts) func(value) value {
	return func(x value) value { return m.linear(name, texts.First(x), width(x)).Tanh() }
}

// words gives the logits of each word. A file leaves out a decoder that is tied to the table of words,
// and has the bias under either name. With no biases there is none.
func (m *model) words(decoder, table string, x value, vocabulary int, biases ...string) value {
	if m.Tied && !m.Has(decoder+".weight") {
		decoder = table
	}
	layer := build.Linear{Weight: m.Weight(decoder+".weight", vocabulary, width(x))}
	for i, name := range biases {
		if m.Has(name+".bias") || i == len(biases)-1 {
			layer.Bias = m.Weight(name+".bias", vocabulary)
			break
		}
	}
	return layer.Apply(x)
}

// imageTop is top for an image model, which has a summary of each image.
func (m *model) imageTop(classifier string, summary, hidden value) {
	if m.Head == ImageClassification {
		m.output("logits", m.linear(classifier, summary, m.LabelCount()))
	} else if m.Head != Bare {
		m.refuse(Unimplemented("architectures", m.Architectures))
	}
	m.output("last_hidden_state", hidden)
}
