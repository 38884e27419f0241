package generate

import (
	"cmp"
	"slices"
)

// reading returns the vocabulary that marks a request's text with its languages.
func (v *vocabulary) reading(r Request) (*vocabulary, error) {
	switch {
	case r.SourceLanguage == "" && r.TargetLanguage == "":
		return v, nil
	case v.sources == 0 || v.tokenizer == nil || len(v.tokenizer.Languages()) == 0:
		return nil, faultf(ErrInvalidRequest, "this model has no codes for languages; leave them out, and say in the prompt what it is to do")
	case len(r.Tokens) > 0 && (r.SourceLanguage != "" || v.tokenizer.NamesTarget()):
		return nil, faultf(ErrInvalidRequest, "nothing is added to Tokens, so put the language's token among them, or give a Prompt")
	}
	marked := *v
	var err error
	if marked.tokenizer, _, err = v.tokenizer.WithLanguages(r.SourceLanguage, r.TargetLanguage); err != nil {
		return nil, faultf(ErrInvalidRequest, "%v", err)
	}
	return &marked, nil
}

// opening returns the token that an encoder-decoder starts from, and any that must follow it.
// A model of many languages learns from one of the two which it is to write.
func (g *Generator) opening(r Request) (start, forced []int, _ error) {
	start, forced = slices.Clone(g.generation.Start), g.generation.ForcedSecond
	t := g.vocabulary.tokenizer
	if t == nil || t.NamesTarget() || len(t.Languages()) == 0 {
		return start, forced, nil
	}
	if r.TargetLanguage == "" && (len(r.Tokens) > 0 || slices.ContainsFunc(slices.Concat(start, forced), t.IsLanguage)) {
		return start, forced, nil
	}
	_, token, err := t.WithLanguages("", cmp.Or(r.TargetLanguage, t.SavedTarget()))
	switch {
	case err != nil:
		return nil, nil, faultf(ErrInvalidRequest, "%v", err)
	case token < 0:
		codes := t.Languages()
		return nil, nil, faultf(ErrInvalidRequest, "this model writes %d languages, such as %s; name one with TargetLanguage or --to", len(codes), codes[len(codes)/4])
	case token >= g.decoder.Vocabulary:
		return nil, nil, faultf(ErrInvalidRequest, "the language is token %d, and the network knows only 0 to %d; use its own tokenizer", token, g.decoder.Vocabulary-1)
	case t.StartsWithTarget():
		return []int{token}, forced, nil
	}
	return start, []int{token}, nil
}
