package main

import (
	"iter"
	"regexp"
	"strings"
	"unicode"

	"github.com/pkg/errors"
	"github.com/sugarme/tokenizer/model/wordpiece"
	"github.com/sugarme/tokenizer/normalizer"
	"golang.org/x/text/unicode/norm"
)

// maxTokens is where sentence-transformers cuts a text for MiniLM, with [CLS] and [SEP] counted.
const maxTokens = 256

// tokenizer is BERT's uncased tokenizer. The library does WordPiece. Splitting into words is
// done here, since the library's own pipeline differs from Hugging Face's: it keeps accents, and
// misses Unicode's spaces and some Chinese characters, so that such words become [UNK].
type tokenizer struct {
	pieces   wordpiece.WordPiece
	cls, sep int
}

func loadTokenizer(vocabulary string) (*tokenizer, error) {
	pieces, err := wordpiece.NewWordPieceFromFile(vocabulary, "[UNK]")
	if err != nil {
		return nil, err
	}
	ids := pieces.GetVocab()
	for _, token := range []string{"[UNK]", "[CLS]", "[SEP]"} {
		if _, ok := ids[token]; !ok {
			return nil, errors.Errorf("%s has no line %s; it must be a BERT vocabulary", vocabulary, token)
		}
	}
	return &tokenizer{pieces: pieces, cls: ids["[CLS]"], sep: ids["[SEP]"]}, nil
}

// encode returns the ids of at most maxTokens tokens. It is safe from any goroutine.
func (t *tokenizer) encode(text string) ([]int, error) {
	ids := []int{t.cls}
	for word := range words(text) {
		tokens, err := t.pieces.Tokenize(word)
		if err != nil {
			return nil, err
		}
		for _, token := range tokens {
			if ids = append(ids, token.Id); len(ids) == maxTokens-1 {
				return append(ids, t.sep), nil
			}
		}
	}
	return append(ids, t.sep), nil
}

var special = regexp.MustCompile(`\[(PAD|UNK|CLS|SEP|MASK)\]`)

// words yields the words of a text. As in Hugging Face's tokenizer, a special token is one.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			plain, token := text, ""
			if at := special.FindStringIndex(text); at != nil {
				plain, token = text[:at[0]], text[at[0]:at[1]]
			}
			for word := range strings.FieldsSeq(normalize(plain)) {
				if !yield(word) {
					return
				}
			}
			if token != "" && !yield(token) {
				return
			}
			text = text[len(plain)+len(token):]
		}
	}
}

// normalize drops case, accents and invisible characters, and puts spaces around
// the characters that are words by themselves.
func normalize(text string) string {
	var b strings.Builder
	for _, r := range norm.NFD.String(text) {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			b.WriteByte(' ')
		case r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Mn):
		case normalizer.IsPunctuation(r) || unicode.Is(chinese, r):
			b.WriteString(" " + string(r) + " ")
		default:
			b.WriteRune(unicode.ToLower(r))
		}
	}
	return b.String()
}

// chinese is the blocks of ideographs that Hugging Face's BERT tokenizer splits.
var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4dbf, Stride: 1},
		{Lo: 0x4e00, Hi: 0x9fff, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1},
		{Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1},
		{Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}
