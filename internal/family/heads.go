package family

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// Head is what a network has on top, as transformers ends the names of its classes.
type Head string

// The heads.
const (
	Bare                   Head = "Model"
	CausalLM               Head = "ForCausalLM"
	MaskedLM               Head = "ForMaskedLM"
	SequenceClassification Head = "ForSequenceClassification"
	TokenClassification    Head = "ForTokenClassification"
	QuestionAnswering      Head = "ForQuestionAnswering"
	ImageClassification    Head = "ForImageClassification"
	ObjectDetection        Head = "ForObjectDetection"
	CTC                    Head = "ForCTC"
	// Discriminator is ELECTRA's, which says of each token whether it was replaced.
	Discriminator Head = "ForPreTraining"
	// Features is the model's own vector for a whole text or image, as from get_image_features. It gives nothing if there is none.
	Features Head = "WithProjection"
)

var (
	// trained are the heads that have weights of their own, whatever is tied. Where several fit, the first is likeliest.
	trained = []Head{SequenceClassification, TokenClassification, QuestionAnswering, ImageClassification, CTC}
	// foreign are transformers' heads that we lack, and whose weights look like another's.
	foreign = []Head{"ForMultipleChoice"}
	// adaptedHeads go by an adapter's task_type.
	adaptedHeads = map[string]Head{"SEQ_CLS": SequenceClassification, "TOKEN_CLS": TokenClassification, "QUESTION_ANS": QuestionAnswering}
)

// Known reports whether h is one of the heads above.
func (h Head) Known() bool {
	return h == Bare || h == CausalLM || h == MaskedLM || slices.Contains(trained, h)
}

// NamedHead returns the head in the name of the class that was saved. That may be stale, or a user's own.
func NamedHead(config *checkpoint.Config) Head {
	class := config.Class()
	switch at := strings.LastIndex(class, "For"); {
	case class == "ElectraForPreTraining":
		return Discriminator
	case strings.HasSuffix(class, "ForPreTraining"): // Its heads serve no user of a model.
		return Bare
	case class == "GPT2LMHeadModel", class == "T5WithLMHeadModel", class == "MarianMTModel", strings.HasSuffix(class, "ForConditionalGeneration"):
		return CausalLM
	case at > 0:
		return Head(class[at:])
	case strings.HasSuffix(class, "HeadModel"):
		return Head(class)
	}
	return Bare
}

// Heads returns the heads that the checkpoint may have been saved with, the likeliest first. The weights decide,
// and the config's name for its class only where they leave a choice.
func (m *Model) Heads() []Head {
	named := NamedHead(m.config)
	if slices.Contains(foreign, named) {
		return []Head{named}
	}
	if own := m.fitting(trained...); len(own) > 0 {
		return m.choose(own, cmp.Or(m.adapted, named))
	}
	if strings.HasSuffix(m.config.Class(), string(Features)) && m.HasFeatures(m.Main()) {
		return []Head{Features}
	}
	// Where words are tied, any decoder has the weights to predict them. Where a head that is listed
	// below lacks its weights, writing its graph says which.
	words := m.fitting(CausalLM, MaskedLM)
	switch {
	case slices.Contains(words, named):
		return words
	case m.savedBare:
		return append([]Head{Bare, named}, words...)
	case len(words) == 0, named == Bare && words[0] == MaskedLM, slices.Contains(trained, named) && m.config.LabelCount() > 0:
		return append([]Head{named}, words...)
	}
	return words
}

// choose is for heads that all fit the weights, as do those for texts and for tokens.
func (m *Model) choose(own []Head, named Head) (heads []Head) {
	for _, head := range []Head{named, m.headOfLabels()} {
		if slices.Contains(own, head) {
			heads = append(heads, head)
		}
	}
	if slices.Contains(own, named) {
		return heads
	}
	return append(heads, own...)
}

// headOfLabels returns the head for which the config's labels were made, or "" if they do not tell.
func (m *Model) headOfLabels() Head {
	isTag := func(label string) bool { return strings.HasPrefix(label, "B-") || strings.HasPrefix(label, "I-") }
	if slices.ContainsFunc(slices.Collect(maps.Values(m.config.ID2Label)), isTag) {
		return TokenClassification
	} else if m.config.ProblemType != "" {
		return SequenceClassification
	}
	return ""
}

// fitting returns those of some heads for which the checkpoint has all the weights.
func (m *Model) fitting(heads ...Head) []Head {
	return slices.DeleteFunc(slices.Clone(heads), func(head Head) bool {
		g, _, err := m.Write(m.Main(), head, layer.Packed)
		return err != nil || g.Err() != nil
	})
}

// HasFeatures reports whether a graph makes its own vector of an input.
func (m *Model) HasFeatures(name Name) bool {
	g, hidden, err := m.Write(name, Bare, layer.Packed)
	return err == nil && m.Features(name, g, hidden).Value != nil
}

// Features adds that vector to a graph that has been written up to its last hidden state. It returns nothing if there is none.
func (m *Model) Features(name Name, g *layer.Graph, hidden layer.Value) layer.Value {
	if features := m.towers[name].heads[Features]; features != nil {
		return features(g.Root(m.weights), hidden)
	}
	return value{}
}

// Top applies one of a graph's heads to some rows of its last hidden state.
func (m *Model) Top(g *layer.Graph, name Name, head Head, x value) value {
	return m.towers[name].heads[head](g.Root(m.weights), x)
}

// encoderHeads adds the heads that label tokens, which every encoder has under the same names. Each begins with first.
func encoderHeads(first layer.Layer, heads map[Head]layer.Func) map[Head]layer.Func {
	after := func(last layer.Func) layer.Func {
		if first == nil {
			return last
		}
		return func(m module, x value) value { return last(m, first.Apply(m, x)) }
	}
	heads[TokenClassification] = after(layer.At("classifier", layer.Classifier{}))
	heads[QuestionAnswering] = after(layer.At("qa_outputs", layer.Dense(2)))
	return heads
}

// pooler is the head of a Bare encoder, whose file may lack it.
func pooler(m module, x value) value {
	if !m.Has("pooler.dense.weight") {
		return value{}
	}
	return layer.Pooler{}.Apply(m.At("pooler.dense"), x)
}

// decoderHeads are those of every decoder. A text's class is read from its last token that is not padding; pad may be nil.
func decoderHeads(vocabulary int, pad *int) map[Head]layer.Func {
	return map[Head]layer.Func{
		CausalLM: layer.At("lm_head", layer.Words{Vocabulary: vocabulary}),
		SequenceClassification: func(m module, x value) value {
			last := m.Texts.Last
			if pad != nil {
				last = func(x value) value { return m.Texts.LastBut(*pad, x) }
			}
			m.Without("score.bias") // The head that labels tokens has one.
			return layer.Classifier{NoBias: true}.Apply(m.At("score"), last(x))
		},
		TokenClassification: layer.At("score", layer.Classifier{}),
		QuestionAnswering:   layer.At("qa_outputs", layer.Dense(2)),
	}
}
