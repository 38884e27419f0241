package generate

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/grammar"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
)

// A bond is what a schema, choices or tools ask of the token at one place, in an answer or in a guess at it.
// It depends only on the tokens before. A nil bond asks nothing, and neither do those after it.
type bond struct {
	vocabulary *vocabulary
	state      shape.State
	mask       func() (grammar.Mask, error) // Any goroutine may call it.

	// then is the bond after token, or nil. It spares the answer the work that was done for a right guess.
	token int
	then  *bond
	// forced means that token is taken, whatever the logits are.
	forced bool
	// likely, unless nil, is a token that spells forced text, but is left to the model.
	likely *int
}

// firstBond returns that of an answer's first token.
func (v *vocabulary) firstBond(p *reply) *bond {
	state, binds := p.constraint()
	if !binds {
		return nil
	}
	b := v.newBond(state)
	b.force("")
	return b
}

func (v *vocabulary) newBond(state shape.State) *bond {
	return &bond{vocabulary: v, state: state, mask: sync.OnceValues(func() (grammar.Mask, error) {
		mask := v.shapes.NewMask()
		return mask, state.Mask(mask)
	})}
}

// binds reports whether only some tokens may come.
func (b *bond) binds() bool { return b != nil && b.state.Bound() }

func (b *bond) forces() bool { return b != nil && b.forced }

func (b *bond) suggests() (token int, ok bool) {
	if b == nil || b.likely == nil {
		return 0, false
	}
	return *b.likely, true
}

// complete reports whether only the end may come.
func (b *bond) complete() bool { return b != nil && b.state.MustEnd() }

// heedsStops reports whether the place is in free text, where a stop string counts.
func (b *bond) heedsStops() bool {
	return b == nil || b.state.Part() != shape.Bound && b.state.Part() != shape.Thought
}

func (b *bond) allows(token int) bool {
	if !b.binds() {
		return true
	}
	_, _, ok := b.state.Next(token)
	return ok
}

// after returns the bond that follows a token which this one allows.
func (b *bond) after(token int) *bond {
	if b == nil {
		return nil
	}
	if b.then == nil || b.token != token {
		b.link(token)
		b.then.force(b.vocabulary.tokenizer.TokenBytes(token))
	}
	return b.then
}

func (b *bond) link(token int) {
	state, _, _ := b.state.Next(token)
	b.token, b.then = token, b.vocabulary.newBond(state)
}

// force lays out the text that must come, after a token with some bytes, as the tokenizer would write it. It stops
// where the model could write a longer token, which also spells what is not forced. Splitting that would skew what follows.
func (b *bond) force(before string) {
	rest, tokenizer := wholeCharacters(b.state.Forced()), b.vocabulary.tokenizer
	for _, token := range tokenizeAfter(tokenizer, before, rest) {
		if !b.allows(token) {
			return
		}
		if b.allowsLonger(len(rest)) {
			b.likely = &token
			return
		}
		b.link(token)
		b.forced = true
		b, rest = b.then, rest[len(tokenizer.TokenBytes(token)):]
	}
}

// allowsLonger reports whether a token of more than so many bytes may come. Where text is forced, few tokens may.
func (b *bond) allowsLonger(bytes int) bool {
	mask, _ := b.mask() // It fails only where no token may come.
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			if len(b.vocabulary.tokenizer.TokenBytes(64*i+bits.TrailingZeros64(word))) > bytes {
				return true
			}
		}
	}
	return false
}

// wholeCharacters cuts off the start of a character that a text ends with.
func wholeCharacters(text string) string {
	for start := max(0, len(text)-utf8.UTFMax+1); start < len(text); start++ {
		if !utf8.FullRuneInString(text[start:]) {
			return text[:start]
		}
	}
	return text
}

// tokenizeAfter returns a text's tokens as they are after another text. Where a token would span the two,
// they are as at the start of a line. It returns none if the tokenizer does not keep the text as it is.
func tokenizeAfter(t *tokenize.Tokenizer, before, text string) []int {
	for _, start := range []string{before, "\n"} {
		if text == "" || start == "" || !utf8.ValidString(start+text) {
			continue
		}
		encoding, err := t.Encode(start+text, tokenize.Options{NoSpecial: true, SpecialAsText: true})
		if err != nil {
			continue
		}
		left := text
		for i, token := range slices.Backward(encoding.IDs) {
			var spelled bool
			if left, spelled = strings.CutSuffix(left, t.TokenBytes(token)); !spelled {
				break
			} else if left == "" {
				return encoding.IDs[i:]
			}
		}
	}
	return nil
}

// prepare makes, while the network steps, the masks of this place and of those after some guesses.
func (b *bond) prepare(guesses int) {
	var wanted []*bond
	for ; b != nil && guesses >= 0; b, guesses = b.then, guesses-1 {
		if b.binds() && !b.forced {
			wanted = append(wanted, b)
		}
	}
	if len(wanted) > 0 {
		go func() {
			for _, b := range wanted {
				_, _ = b.mask() // Its reader gets the error.
			}
		}()
	}
}
