package checkpoint

import (
	"slices"
	"strings"
)

// A need is a file that may lie beside a network's weights, and the most doubt about it that leaves the model whole.
//
// Python caches a file when a loader asks for it, so what is tolerated follows from who asks:
//
//	Absent      the file decides the results, and a loader that is often not run asks for it
//	Unrecorded  AutoTokenizer asks for it, and many models have none
//	Unasked     hardly any model has one, and Python asks for it only in some versions or set-ups
//	Missing     our loaders do not read it for this model
type need struct {
	name      string
	tolerated Presence
}

// purpose is what a network is for, as far as its config says.
type purpose int

const (
	embeds purpose = iota // Any network without a head that we know may be an embedder.
	reranks
	classifies
	generates
)

// outline is what config.json says about the other files.
type outline struct {
	Type          string `json:"model_type"`
	Architectures []string
	Labels        map[string]any `json:"id2label"`
	LabelCount    int            `json:"num_labels"`
	Weights       string         `json:"transformers_weights"`
}

func (o outline) purpose() purpose {
	has := func(heads ...string) bool {
		return len(o.Architectures) > 0 && slices.ContainsFunc(heads, func(head string) bool { return strings.HasSuffix(o.Architectures[0], head) })
	}
	switch {
	case has("SequenceClassification") && max(len(o.Labels), o.LabelCount) == 1:
		return reranks
	case has("Classification", "QuestionAnswering"):
		return classifies
	case has("CausalLM", "HeadModel", "ConditionalGeneration", "MarianMTModel"):
		return generates
	}
	return embeds
}

// runsSentencePiece reports whether the model's tokenizer may read a SentencePiece model even beside a tokenizer.json.
func (o outline) runsSentencePiece() bool {
	return slices.Contains([]string{"marian", "m2m_100", "siglip", "siglip_text_model"}, o.Type)
}

// traits are what decides a network's needs.
type traits struct {
	purpose
	modular       bool // Sentence-transformers' modules follow it.
	hasVocabulary bool
	hasTokenizer  bool // The vocabulary is in tokenizer.json.
	hasSettings   bool // for a tokenizer, whose vocabulary should then be there too
}

// needs lists the same files whatever the traits. With no part of a tokenizer no text
// can be read, rightly or wrongly, so the network alone is whole.
func (t traits) needs() []need {
	chats := t.purpose == generates && !t.modular
	return []need{
		{TokenizerConfigFile, tolerate(Absent, t.hasVocabulary, Missing)},
		{TokenizerFile, tolerate(Unrecorded, t.hasVocabulary || t.hasSettings, Missing)},
		{SpecialTokensFile, tolerate(Unrecorded, t.hasVocabulary, Missing)},
		{AddedTokensFile, tolerate(Unrecorded, t.hasVocabulary, Missing)},
		{WordsFile, tolerate(Unasked, t.hasVocabulary && !t.hasTokenizer, Missing)},
		{PiecesFile, tolerate(Unasked, t.hasVocabulary && !t.hasTokenizer, Missing)},
		{MergesFile, tolerate(Unasked, t.hasVocabulary && !t.hasTokenizer, Missing)},
		{TemplateFile, tolerate(Unrecorded, t.hasVocabulary && chats, Unasked)},
		// It is read only where there is no other template, and a chat without one is an error.
		{ProcessorTemplateFile, Missing},
		// This also stops an embedder with a decoder's config, if AutoModel cached it without its modules.
		{GenerationFile, tolerate(Absent, t.hasVocabulary && chats, Missing)},
		{PreprocessorFile, Unasked},
		{ProcessorFile, Unasked},
	}
}

// modulesNeed is the need for modules.json, which only sentence-transformers asks for.
func (t traits) modulesNeed() need {
	switch {
	case !t.hasVocabulary:
		return need{ModulesFile, Missing}
	case t.purpose == embeds:
		return need{ModulesFile, Absent}
	case t.purpose == reranks: // Its modules, if it has any, choose the activation.
		return need{ModulesFile, Unrecorded}
	}
	return need{ModulesFile, Unasked}
}

func tolerate(strict Presence, applies bool, otherwise Presence) Presence {
	if applies {
		return strict
	}
	return otherwise
}

// moduleNeeds says what a module of sentence-transformers cannot work without.
// One that is not listed may have a config and weights, or no folder at all.
var moduleNeeds = map[string]struct{ config, weights bool }{
	"Dense":         {true, true},
	"LayerNorm":     {true, true},
	"Pooling":       {true, false},
	"LogitScore":    {true, false},
	"Normalize":     {false, false},
	"SpladePooling": {true, false},
}
