package tokenizer

import "github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"

// Option changes one call of [Tokenizer.Encode] or [Tokenizer.EncodePair].
type Option func(*options)

type options struct {
	tokenize.Options
	limit int // MaxTokens points here, which saves an allocation.
}

func gather(opts []Option) tokenize.Options {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return o.Options
}

// WithMaxTokens cuts the texts, so that the result has at most n tokens with its special
// ones. It cuts on the right, unless [LoadAuto] found that the checkpoint cuts on the left.
// Of a pair, the longer text is cut first, as by Python's longest_first.
// It is an error if n is less than 1, or than the number of special tokens.
//
// Only as much of a text is tokenized as the result needs, and never more than 2 MiB
// plus 64 bytes for each of the n tokens. If even that does not decide the result,
// as when it is all one word, the rest of the text is left out and Truncated is set.
func WithMaxTokens(n int) Option {
	return func(o *options) { o.limit, o.MaxTokens = n, &o.limit }
}

// WithoutSpecialTokens puts no special tokens around the texts, like Python's add_special_tokens=False.
func WithoutSpecialTokens() Option {
	return func(o *options) { o.NoSpecial = true }
}

// WithSpecialTokensAsText reads a special token's spelling inside the text as
// ordinary text, like Python's split_special_tokens=True. As there, a Unigram model
// that lists the token among its own pieces can still give its id.
func WithSpecialTokensAsText() Option {
	return func(o *options) { o.SpecialAsText = true }
}

// WithSpecialTokensAsTextIn is [WithSpecialTokensAsText] for the spellings that overlap some spans of
// the text, such as the parts of a prompt that a user wrote. The spans must be in order and apart.
// [Tokenizer.EncodePair] does not take it.
func WithSpecialTokensAsTextIn(spans []Span) Option {
	return func(o *options) { o.TextSpans = spans }
}
