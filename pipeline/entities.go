package pipeline

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

// guess is a token's likeliest class, and its probability.
type guess struct {
	class int32
	score float32
}

func likeliest(logits []float32) guess {
	class := max(0, slices.Index(logits, slices.Max(logits))) // A NaN is not found.
	return guess{int32(class), float32(softmax(logits)(float64(logits[class])))}
}

// entities gives each word its first token's label, and joins the words that continue one label.
func (t *Tagger) entities(text string, e tokenize.Encoding, guesses []guess) []Entity {
	var found []Entity
	var words []int // of each
	lastKind := ""
	for token, span := range e.Offsets {
		if e.Special[token] {
			continue
		}
		if len(found) == 0 || !t.continuesWord(text, e.IDs[token], span) {
			label := t.labels[guesses[token].class]
			kind, begins := strings.CutPrefix(label, "B-")
			if !begins {
				kind = strings.TrimPrefix(label, "I-")
			}
			if len(found) == 0 || begins || kind != lastKind {
				if _, rest, dashed := strings.Cut(label, "-"); dashed {
					label = rest
				}
				found, words = append(found, Entity{Label: label, Span: span}), append(words, 0)
			}
			lastKind = kind
			found[len(found)-1].Score += guesses[token].score
			words[len(words)-1]++
		}
		found[len(found)-1].Span.End = span.End
	}
	var kept []Entity
	for i, entity := range found {
		if entity.Label != "O" {
			entity.Score /= float32(words[i])
			entity.Text = text[entity.Span.Start:max(entity.Span.Start, entity.Span.End)]
			kept = append(kept, entity)
		}
	}
	return kept
}

// continuesWord is transformers' test, which goes by lengths or by spaces and not by the tokenizer's words.
func (t *Tagger) continuesWord(text string, id int, span tokenize.Span) bool {
	tokens := t.reader.tokenizer
	if unknown, has := tokens.ID(tokens.Named["unk_token"]); has && id == unknown {
		return false
	} else if tokens.SubwordPrefix() != "" {
		spelling, _ := tokens.Token(id)
		return utf8.RuneCountInString(spelling) != utf8.RuneCountInString(text[span.Start:span.End])
	}
	return span.Start > 0 && !strings.Contains(text[span.Start-1:min(span.Start+1, len(text))], " ")
}
