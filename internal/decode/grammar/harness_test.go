package grammar

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
)

// The first tokens of the tests' vocabulary are the bytes. The special one comes next.
const special = 256

// awkward has tokens that split characters and escapes, span JSON's tokens, hold whole keys, or repeat another's bytes.
var awkward = []string{
	"a", `"`, "ab", "abc", "ba", "aaaa", "aaaaaaaaaaaa", "name", "x-", " a", "é", "éé", "日本", "😀", "\u2028", "\u00a0",
	"\xe6\x97", "\xa5\xe6", "\xa5\"", "\xa9a", "a\xf0\x9f", "\x98\x80", "\x80\":", "\xed\xa0", "\xc0\x80", "\xf4\x90",
	`\n`, `\"`, `\\`, `\/`, `a\`, `n"`, `\u`, `\u00`, `\u0061`, `\u0061"`, `61":`, `\u00e9`, `\ud83d`, `\ude00`, `d83d\ud`, `\ud83d\ude00"`,
	`""`, `"a`, `"a"`, `"a":`, `a"`, `a":`, `b":`, `ab":"`, `é":`, `":`, `":"`, `": "`, `",`, `","`, `"}`, `"]`, `"},{"`, `a","`,
	`{"`, `{}`, `[]`, `[{`, `["`, `}]`, `}}`, `]}`, `},`, `],`, `,"`, `, "`, `:[`, `:{"`, `":1,"":`, `a":1,"a":`, `b":1,"a"`, `b":1,"b`,
	"true", "false", "null", "nul", `null,"`, "00", "10", "12", "99", "255", "000", "1.", ".5", "-1", "e-", "e1", "1,", "0]", "1}",
	"\n\n", "  ", "\n  ", "\n    \"", ",\n", "{\n", "\n}", " }", "</", "</p>", "a</p>{", "p>", "2024", "-02-", "29", "://", ".com",
}

var testTokens = sync.OnceValue(func() [][]byte {
	tokens := make([][]byte, special+1)
	for b := range special {
		tokens[b] = []byte{byte(b)}
	}
	for _, token := range awkward {
		tokens = append(tokens, []byte(token))
	}
	return tokens
})

var testVocabulary = sync.OnceValue(func() *Vocabulary { return NewVocabulary(testTokens()) })

func compiled(t testing.TB, r Rule) State {
	t.Helper()
	s, err := testVocabulary().Compile(r)
	require.NoError(t, err)
	return s
}

func after(t testing.TB, s State, text string) State {
	t.Helper()
	s, ok := s.Feed(text)
	require.True(t, ok, "%q is refused", text)
	return s
}

func accepts(s State, text string) bool {
	s, ok := s.Feed(text)
	return ok && s.MayEnd()
}

// checkedMask returns the allowed tokens, once it has checked that Next, Forced and MustEnd agree with them.
func checkedMask(t testing.TB, s State, context ...any) Mask {
	t.Helper()
	mask := testVocabulary().NewMask()
	s.Mask(mask)
	forced, allowed := s.Forced(), 0
	for id, token := range testTokens() {
		if _, ok := s.Next(id); ok != mask.Has(id) {
			t.Fatalf("Next(%q) is %v, unlike the mask, at %q", token, ok, context)
		}
		if !mask.Has(id) {
			continue
		}
		allowed++
		if !strings.HasPrefix(forced, string(token)) && !strings.HasPrefix(string(token), forced) {
			t.Fatalf("%q is allowed, but %q is forced, at %q", token, forced, context)
		}
	}
	if (allowed == 0) != s.MustEnd() {
		t.Fatalf("%d tokens are allowed, and MustEnd is %v, at %q", allowed, s.MustEnd(), context)
	}
	return mask
}

// sample decodes under random logits. They favour the awkward tokens, and more and more those that close things.
func sample(t testing.TB, random *rand.Rand, s State, schema string) (text []byte, finished bool) {
	t.Helper()
	logits, mask := make([]float32, len(testTokens())), testVocabulary().NewMask()
	for step := range 300 {
		if s.MustEnd() || s.MayEnd() && random.IntN(4) == 0 {
			return text, true
		}
		s.Mask(mask)
		if step < 10 || step%8 == 0 {
			checkedMask(t, s, schema, text)
		}
		for id, token := range testTokens() {
			logits[id] = float32(-math.Log(random.ExpFloat64()))
			if id > special {
				logits[id] += 1.5
			}
			if len(token) == 1 && strings.Contains(`"]}@`, string(token)) {
				logits[id] += min(5, float32(step)/8)
			}
		}
		mask.Apply(logits)
		token := slices.Index(logits, slices.Max(logits))
		var ok bool
		s, ok = s.Next(token)
		require.True(t, ok, "a dead end in %s after %q", schema, text)
		text = append(text, testTokens()[token]...)
	}
	return text, false
}

type ecmaRegexp struct{ *regexp2.Regexp }

func (r ecmaRegexp) MatchString(s string) bool {
	matches, err := r.Regexp.MatchString(s)
	return err == nil && matches
}

// validator is an independent judge of a schema's instances.
func validator(schema string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	c.UseLoader(jsonschema.SchemeURLLoader{}) // which loads nothing
	c.UseRegexpEngine(func(expression string) (jsonschema.Regexp, error) {
		r, err := regexp2.Compile(expression, regexp2.ECMAScript|regexp2.Unicode)
		return ecmaRegexp{r}, err
	})
	if err := c.AddResource("test:///schema", document); err != nil {
		return nil, err
	}
	return c.Compile("test:///schema")
}

func validate(judge *jsonschema.Schema, text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return judge.Validate(value)
}

// requireJSON also checks what a validator does not see: the encoding, the range of numbers, and keys that come twice.
func requireJSON(t testing.TB, text []byte, schema string) {
	t.Helper()
	var value any
	require.True(t, utf8.Valid(text), "%s gave %q", schema, text)
	require.NoError(t, json.Unmarshal(text, &value), "%s gave %q", schema, text)
	again, err := json.Marshal(value)
	require.NoError(t, err)
	require.Equal(t, countTokens(text), countTokens(again), "%s gave a key twice in %q", schema, text)
}

func countTokens(text []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		count++
	}
	return count
}
