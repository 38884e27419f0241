package tokenizer

import (
	"math"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/added"
	"github.com/ndtorch/ndtorch/tokenizer/internal/decode"
	"github.com/ndtorch/ndtorch/tokenizer/internal/normalize"
	"github.com/ndtorch/ndtorch/tokenizer/internal/split"
	"github.com/ndtorch/ndtorch/tokenizer/internal/subword"
	"github.com/ndtorch/ndtorch/tokenizer/internal/template"
)

// Tokenizer is one checkpoint's tokenizer, made by [Load]. It is safe to share, and needs no closing.
type Tokenizer struct {
	added      *added.Set
	normalizer normalize.Normalizer
	splitter   split.Splitter
	model      *subword.Model
	template   template.Template
	decoder    decode.Decoder

	readers sync.Pool
}

// Encoding is a text, or a pair of texts, as tokens. Its slices have one item for
// each token, and belong to the caller.
type Encoding struct {
	IDs, TypeIDs []int
	// Offsets says where each token came from, in the text that it belongs to. Tokens
	// that share a character each have all of it. Those marked in Special have the zero Span.
	Offsets []Span
	// Special marks the tokens that were put around the texts, such as [CLS]. As in
	// Python's special_tokens_mask, one that was spelled in the text is not marked.
	Special []bool
	// Truncated reports that [WithMaxTokens] left something out.
	Truncated bool
}

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// Decode returns the text of ids, without the special tokens. Bytes that do not make
// a whole character become U+FFFD. An id that is not in the vocabulary is an error.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	tokens := make([]string, 0, len(ids))
	for i, id := range ids {
		token, ok := t.Token(id)
		if !ok {
			return "", errors.Errorf("tokenizer: decode: the id %d at index %d is not in the vocabulary; use the tokenizer of the model that gave it", id, i)
		}
		if !t.added.Tokens[int32(id)].Special {
			tokens = append(tokens, token)
		}
	}
	return strings.Join(t.decoder(tokens), ""), nil
}

// Token returns the vocabulary's spelling of an id, such as "##ing" or "Ġthe", and whether there is one.
func (t *Tokenizer) Token(id int) (string, bool) {
	if id < 0 || id > math.MaxInt32 {
		return "", false
	}
	if token, ok := t.added.Tokens[int32(id)]; ok {
		return token.Content, true
	}
	return t.model.Spelling(int32(id))
}

// SpecialTokens returns the ids of the tokens that [Tokenizer.Decode] leaves out, by their spellings.
func (t *Tokenizer) SpecialTokens() map[string]int {
	ids := map[string]int{}
	for id, token := range t.added.Tokens {
		if token.Special {
			ids[token.Content] = int(id)
		}
	}
	return ids
}

// SubwordPrefix returns what marks a token that goes on with a word, such as "##", or "" if nothing does.
func (t *Tokenizer) SubwordPrefix() string { return t.model.Prefix }

// UnknownID returns the id given to text that the vocabulary cannot spell, and whether there is one.
func (t *Tokenizer) UnknownID() (int, bool) {
	return int(max(t.model.Unknown, 0)), t.model.Unknown >= 0
}
