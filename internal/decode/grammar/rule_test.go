package grammar

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAChoiceMayStartAnother(t *testing.T) {
	start := compiled(t, Choice(Literal("ab"), Literal("abc"), Literal("ab"), Literal("aé")))
	assert.Equal(t, "a", start.Forced())
	assert.False(t, start.MayEnd())
	short := after(t, start, "ab")
	assert.True(t, short.MayEnd())
	assert.False(t, short.MustEnd())
	assert.Empty(t, short.Forced())
	assert.True(t, after(t, short, "c").MustEnd())
	assert.Equal(t, "\xa9", after(t, start, "a\xc3").Forced())
	assert.True(t, compiled(t, Choice(Literal(""), Literal("a"))).MayEnd())
}

func TestRulesCompose(t *testing.T) {
	call := func(name, schema string) Rule { return Sequence(Literal(name), Space(), Object([]byte(schema))) }
	one := Choice(
		call("f", `{"$ref":"#/$defs/x","$defs":{"x":{"required":["a"]}}}`),
		call("fg", `{"$ref":"#/$defs/x","$defs":{"x":{"required":["b"]}}}`),
		call("h", ""),
		Sequence(Literal("<p>"), Until("</p>"), Optional(Schema([]byte(`{"type":["integer","object"]}`)))),
	)
	start := compiled(t, Sequence(one, Repeat(Sequence(Literal(","), one))))
	for _, text := range []string{`f{"a":1}`, "fg\n{\"b\":1},h {},f{\"a\":1}", "<p>\"é\\\n<</</p>12,<p></p>"} {
		assert.True(t, accepts(start, text), text)
		for i := range len(text) {
			checkedMask(t, after(t, start, text[:i]), text[:i])
		}
	}
	for _, text := range []string{`f{"b`, `f1`, `h{"`, `h  `, `,`, "<p></p></p>", "<p>\xff"} {
		_, ok := start.Feed(text)
		assert.False(t, ok, text)
	}
}

func TestAmbiguousRepeatsDoNotMultiply(t *testing.T) {
	start := compiled(t, Repeat(Repeat(Choice(Literal("a"), Literal("aa"), Optional(Literal("a"))))))
	assert.LessOrEqual(t, len(after(t, start, strings.Repeat("a", 200)).threads), 3)
}

func TestSpecialTokensAreNeverText(t *testing.T) {
	inString := after(t, compiled(t, Schema([]byte(`true`))), `"`)
	for _, token := range []int{special, -1, len(testTokens()), math.MaxInt} {
		_, ok := inString.Next(token)
		assert.False(t, ok, token)
		assert.False(t, checkedMask(t, inString).Has(token), token)
	}

	s := compiled(t, Sequence(Literal("ab"), Token(special), Literal("c")))
	assert.Equal(t, "ab", s.Forced())
	s = after(t, s, "ab")
	assert.True(t, checkedMask(t, s).Has(special))
	s, ok := s.Next(special)
	require.True(t, ok)
	assert.Equal(t, "c", s.Forced())
}

func TestErrorsOfRules(t *testing.T) {
	_, err := testVocabulary().Compile(Choice(Literal("a"), Named(`tool "f"`, Object([]byte(`{"type":"string"}`)))))
	assert.ErrorContains(t, err, `tool "f": schema: no object fits`)
	_, err = testVocabulary().Compile(Choice())
	assert.ErrorContains(t, err, "nothing to choose from")
}

func TestASchemaForcesKeysAndValues(t *testing.T) {
	start := compiled(t, Schema([]byte(`{"type":"object","required":["colour","day"],"additionalProperties":false,
		"properties":{"colour":{"enum":["red","green"]},"day":{"type":"string","format":"date"}}}`)))
	for text, want := range map[string]string{
		``: `{`, `{`: ``, `{"`: `colour":`, `{ `: `"colour":`, `{"colour": `: `"`, `{"colour":"g`: `reen",`, `{"colour":"red","day":"2024`: `-`,
	} {
		assert.Equal(t, want, after(t, start, text).Forced(), text)
	}
}

func TestWhitespaceAndDigitsRunOut(t *testing.T) {
	start := compiled(t, Schema([]byte(`true`)))
	for _, text := range []string{`[`, `[1`, `{"a":`, `{"a":1,`, strings.Repeat("[", 300)} {
		for _, greed := range []string{"\n \t", " \n", "0.e", "1.e-", "9.e"} {
			s, length := after(t, start, text), 0
			for i := 0; i < len(greed) && length < 100; {
				var ok bool
				if s, ok = s.Feed(greed[i : i+1]); ok {
					length++
				} else {
					i++
				}
			}
			assert.LessOrEqual(t, length, 24+1+24+5, "%q after %.20q", greed, text)
		}
	}
}

func TestApplyLeavesOnlyAllowedLogits(t *testing.T) {
	mask := Mask{0, math.MaxUint64, 0}
	mask.Set(130)
	for _, size := range []int{100, 131, 300} {
		logits := make([]float32, size)
		mask.Apply(logits)
		for token, logit := range logits {
			require.Equal(t, 64 <= token && token < 128 || token == 130, logit == 0, token)
		}
	}
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	c := newCache[string, int](10)
	c.add("a", 1, 4)
	c.add("b", 2, 4)
	c.get("a")
	c.add("c", 3, 4)
	c.add("too large", 4, 11)
	assert.Equal(t, []string{"a", "c"}, slices.Sorted(maps.Keys(c.elements)))
	assert.Equal(t, 8, c.size)

	first, again := compiled(t, Schema([]byte(`{}`))), compiled(t, Schema([]byte(`{}`)))
	assert.Same(t, first.threads[0].node, again.threads[0].node)
	assert.False(t, accepts(compiled(t, Literal(`{}`)), "1"), "a literal is taken for the schema with its text")
}

func TestStatesAndVocabulariesAreSafeToShare(t *testing.T) {
	const schema = `{"type":"object","additionalProperties":{"type":["string","number"],"pattern":"^.a","maxLength":9,"maximum":7}}`
	v := NewVocabulary(testTokens())
	shared, err := v.Compile(Schema([]byte(schema)))
	require.NoError(t, err)
	answers := make([]string, 8)
	var group sync.WaitGroup
	for i := range answers {
		group.Go(func() {
			_, err := v.Compile(Schema(fmt.Appendf(nil, `{"format":"time","maxLength":%d}`, 20+i/2)))
			assert.NoError(t, err)
			random := rand.New(rand.NewPCG(1, 1))
			for range 5 {
				text, _ := sample(t, random, shared, schema)
				answers[i] += string(text)
			}
		})
	}
	group.Wait()
	for _, answer := range answers {
		assert.Equal(t, answers[0], answer)
	}
}

// A step in a key allocates its text, so allocations count the tokens that a mask reads.
func TestAMaskReadsFewTokensWhenNamesMayRunOut(t *testing.T) {
	tokens := slices.Clone(testTokens())
	for i := range 26 * 26 * 26 {
		tokens = append(tokens, []byte{'a' + byte(i%26), 'a' + byte(i/26%26), 'a' + byte(i/26/26)})
	}
	v := NewVocabulary(tokens)
	start, err := v.Compile(Schema([]byte(`{"propertyNames":{"maxLength":3}}`)))
	require.NoError(t, err)
	s, mask := after(t, start, `{"abc":1,"`), v.NewMask()
	assert.Less(t, testing.AllocsPerRun(1, func() { s.Mask(mask) }), float64(len(tokens)/4))
	for id, token := range tokens {
		_, ok := s.Next(id)
		require.Equal(t, ok, mask.Has(id), "%q", token)
	}
}

// The formats of tool calls repeat a property's schema for each property that may come first.
func TestARepeatedSchemaIsCompiledOnce(t *testing.T) {
	call := Sequence(Schema([]byte(`{"type":"string","pattern":"^a{1,200}$"}`)), Until("</parameter>"))
	start := compiled(t, Sequence(slices.Repeat([]Rule{call}, 2000)...))
	assert.True(t, accepts(start, strings.Repeat(`"a"</parameter>`, 2000)))
}
