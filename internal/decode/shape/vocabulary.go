package shape

import (
	"slices"
	"sync"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// Vocabulary is the tokens that a network can give. It is safe to share.
type Vocabulary struct {
	tokenizer *tokenize.Tokenizer
	special   map[string]int
	ends      []int
	size      int

	// These are made when an answer is first bound.
	grammar    func() *grammar.Vocabulary
	everything func() grammar.Mask
}

// NewVocabulary takes the number of the network's logits, and the tokens that end an answer.
func NewVocabulary(tokenizer *tokenize.Tokenizer, size int, ends []int) *Vocabulary {
	v := &Vocabulary{tokenizer: tokenizer, special: tokenizer.SpecialTokens(), size: size}
	v.ends = slices.DeleteFunc(slices.Clone(ends), func(id int) bool { return id < 0 || id >= size })
	v.grammar = sync.OnceValue(func() *grammar.Vocabulary {
		tokens := make([][]byte, size)
		for id := range tokens {
			if !slices.Contains(v.ends, id) {
				tokens[id] = []byte(tokenizer.TokenBytes(id))
			}
		}
		return grammar.NewVocabulary(tokens)
	})
	v.everything = sync.OnceValue(func() grammar.Mask {
		m := v.NewMask()
		for id := range size {
			m.Set(id)
		}
		return m
	})
	return v
}

// NewMask returns a mask with room for every token, and none in it.
func (v *Vocabulary) NewMask() grammar.Mask { return make(grammar.Mask, (v.size+63)/64) }

// specialMark goes before the spelling of a special token, where text is searched for markers. It is in no UTF-8.
const specialMark = "\xff"

// traceOf returns how a marker appears in that text.
func (v *Vocabulary) traceOf(marker string) string {
	if _, ok := v.special[marker]; ok {
		return specialMark + marker
	}
	return marker
}

func (v *Vocabulary) ruleOf(marker string) grammar.Rule {
	if id, ok := v.special[marker]; ok {
		return grammar.Token(id)
	}
	return grammar.Literal(marker)
}
