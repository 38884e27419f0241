// Package tokenize builds the tokenizer of a checkpoint's folder, and merges its settings as transformers'
// AutoTokenizer does. Package tokenizer is the part of it that users see.
package tokenize

import (
	"math"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/decode"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/normalize"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/split"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// Tokenizer is one checkpoint's tokenizer, made by [Load]. It is safe to share, and needs no closing.
type Tokenizer struct {
	Settings
	templates    ChatTemplates
	templatesErr error
	listed       []givenToken

	added      *added.Set
	normalizer normalize.Normalizer
	splitter   split.Splitter
	model      *subword.Model
	template   template.Template
	decoder    decode.Decoder

	firstScore float64 // of the model's search, before a text
	unframed   error   // why the template is not known
	languages  languages
	tidying    tidying

	readers *sync.Pool // shared with the copies that WithLanguages makes
}

// Encoding is a text, or a pair of texts, as tokens. Package tokenizer describes its fields.
type Encoding struct {
	IDs, TypeIDs []int
	Offsets      []Span
	Special      []bool
	Truncated    bool
}

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// Decode returns the text of ids, without the special tokens. Bytes that do not make
// a whole character become U+FFFD. An id that is not in the vocabulary is an error.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	text, err := t.Spell(ids)
	return t.Tidy(text), err
}

// Spell is [Tokenizer.Decode] without [Tokenizer.Tidy], by which a later token can change earlier text.
func (t *Tokenizer) Spell(ids []int) (string, error) {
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

// ID returns the id of a token's spelling, and whether there is one.
func (t *Tokenizer) ID(spelling string) (int, bool) {
	id, ok := t.added.IDs[spelling]
	if !ok {
		id, ok = t.model.IDs[spelling]
	}
	return int(id), ok && spelling != ""
}

// Lowercase makes the tokenizer lower the case of what lies between special tokens, as sentence-transformers'
// do_lower_case does. Call it before the tokenizer is shared.
func (t *Tokenizer) Lowercase() { t.normalizer.LowerFirst() }
