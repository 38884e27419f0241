package search

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func letters(text string) (tokens []int) {
	for _, letter := range text {
		tokens = append(tokens, int(letter))
	}
	return tokens
}

func anyToken(int) bool { return true }

// quoting returns a quoter that has seen an answer to a prompt, and their text.
func quoting(prompt, answer string) (*Quoter, []int) {
	q, text := new(Quoter), letters(prompt)
	for _, token := range letters(answer) {
		q.Learn(text, token, anyToken)
		text = append(text, token)
	}
	return q, text
}

func guessAfter(prompt, answer string) Quote {
	q, text := quoting(prompt, answer)
	return q.Guess(text, anyToken)
}

func TestAQuoteFollowsTheLongestMatchAndThenTheLatest(t *testing.T) {
	assert.EqualValues(t, '1', guessAfter("abc1 bc2 c3 abc", "").Token)
	assert.EqualValues(t, '2', guessAfter("bc1 bc2-bc", "").Token)
	assert.Zero(t, guessAfter("abc", "").Chance)
	assert.Zero(t, guessAfter("a", "").Chance)
}

func TestALongOrUndisputedMatchIsTrustedMore(t *testing.T) {
	disputed, short, long := guessAfter("bc1 bc2-bc", ""), guessAfter("bc2 bc2-bc", ""), guessAfter("abcdefg1 abcdefg", "")
	assert.Less(t, disputed.Chance, short.Chance)
	assert.Less(t, short.Chance, long.Chance)
}

func TestAQuotationGoesOnPastAnEdit(t *testing.T) {
	assert.EqualValues(t, 'x', guessAfter("abcdeOLD.xyz and much later .q", "abcdeN.").Token)
}

func TestAnEditIsRepeatedUntilTheAnswerLeavesItOut(t *testing.T) {
	const source = "abcdeXfghijXklmnoXpqrstXu:"
	assert.EqualValues(t, 'Y', guessAfter(source, "abcdeYfghij").Token)
	assert.EqualValues(t, 'k', guessAfter(source, "abcdeYfghijY").Token)
	assert.EqualValues(t, 'X', guessAfter(source, "abcdeYfghijYklmnoXpqrst").Token)
}

func TestWhatFollowedOneFieldIsGuessedAfterTheNext(t *testing.T) {
	assert.EqualValues(t, ':', guessAfter(`{, "a:1, "b`, "").Token)
}

func TestAQuotationMayStartWithoutItsSpace(t *testing.T) {
	q := Quoter{Spaced: func(token int) int { return token - 'a' + 'A' }}
	assert.EqualValues(t, 'y', q.Guess(letters("12Xyz:x"), anyToken).Token)
}

func TestAQuoteIsOfATokenThatMayCome(t *testing.T) {
	got := new(Quoter).Guess(letters("c2 abc1 abc"), func(token int) bool { return token != '1' })
	assert.EqualValues(t, '2', got.Token)
}

func TestQuotesThatFailLoseTrustAndWinItBack(t *testing.T) {
	var misses, hits []rune
	for i := range rune(50) {
		misses, hits = append(misses, '.', 1000+i), append(hits, 2000+i, '!', 3000+i, 2000+i, '!', 4000+i)
	}
	fresh := guessAfter("a1b2", ".x.").Chance
	assert.Less(t, guessAfter("a1b2", string(misses)+".").Chance, 0.02)
	assert.Greater(t, guessAfter("a1b2", string(hits)+".x.").Chance, 2*fresh)
}
