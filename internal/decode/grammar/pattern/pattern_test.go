package pattern

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	clock "time"

	"github.com/dlclark/regexp2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

func TestPatternsMeanWhatECMA262Says(t *testing.T) {
	for _, c := range []struct{ expression, yes, no string }{
		{`b`, "abc", "ac"},
		{`^a$`, "a", "a\n"},
		{`^.$`, "😀", "\u2028"},
		{`^.$`, "\u0085", "\r"},
		{`^\s+$`, "\v\u00a0\ufeff", "\u0085"},
		{`^[\S]$`, "\u200b", "\u3000"},
		{`^\d\w$`, "1_", "٣é"},
		{`^[^]$`, "\n", ""},
		{`a|[]`, "a", "]"},
		{`^[\w-.]+$`, "a-.", ","},
		{`^[a-][\b]$`, "-\b", "ab"},
		{`^[+--a]$`, ",", "."},
		{`^\cJ\0\x41\u00e9\u{1F600}\ud83d\ude00$`, "\n\x00Aé😀😀", ""},
		{`^(?<year>a{02})(?:b{1,}?)$`, "aabb", "a{02}b"},
		{`^a{b}]\-\/$`, "a{b}]-/", "a"},
		{`^[Aa][Kk]$`, "aK", "a\u212a"},
		{`^\p{L}\P{Lu}\p{Script=Greek}$`, "éaλ", "éAλ"},
		{`$^`, "", "a"},
		{`^(?!ab)a`, "ac", "abc"},
		{`^(?=.*\d)(?!.*-$)[a\d-]+$`, "a-1", "a1-"},
		{`^(?=a|[)])(?!^a$).`, ")", "a"},
		{`^P(?:\d+W|(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?)$`, "P1DT2H", "P1DT"},
		{`^((?!ab).)*$`, "ba", "bab"},
		{`a(?!^)(?=b$)`, "ab", "abb"},
		{`^(?P<n>a)$`, "a", "n"},
	} {
		a, err := Compile(&work.Budget{}, c.expression)
		require.NoError(t, err, c.expression)
		assert.True(t, a.Matches(c.yes), "%s on %q", c.expression, c.yes)
		assert.False(t, a.Matches(c.no), "%s on %q", c.expression, c.no)
	}
}

func TestPatternsThatWeCannotEnforceAreErrors(t *testing.T) {
	for _, expression := range []string{
		`(?=a(?!b))`, `^(?!a`, `(?=a))`, `(?<=a)b`, `(?i)a`, `(a)\1`, `\bword`, `\Aa\z`, `[[:alpha:]]`, `a{,3}`,
		`a{2,1}`, `[b-a]`, `[a`, `a\`, `*`, `a)`, `\p{Nothing}`, `\u{110000}`, `\01`, strings.Repeat("a", MaxBytes+1),
	} {
		_, err := Compile(&work.Budget{}, expression)
		assert.Error(t, err, "%.40s", expression)
	}
}

func randomExpression(random *rand.Rand, depth int) string {
	if depth == 0 {
		return []string{"a", "b", "é", ".", "[^a]", "[aA]", "A", `\d`, "^", "$", ""}[random.IntN(11)]
	}
	a, b := randomExpression(random, depth-1), randomExpression(random, random.IntN(depth))
	return []string{a + b, b + a, a + "|" + b, "(" + a + ")*" + b, b + "(" + a + ")+", "(" + a + "){1,2}", "^(" + a + ")?$"}[random.IntN(7)]
}

func randomText(random *rand.Rand) string {
	text := make([]rune, random.IntN(6))
	for i := range text {
		text[i] = []rune("aabéA1")[random.IntN(6)]
	}
	return string(text)
}

func TestLookaheadMatchesAsBacktrackingDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	part := func() string { return "(" + randomExpression(random, random.IntN(3)) + ")" }
	ahead := func() string { return "(?" + []string{"=", "!"}[random.IntN(2)] + part() + ")" }
	for range 500 {
		expression := []string{
			part() + ahead() + part(), "^" + ahead() + ahead() + part() + "|" + part() + ahead() + "$", "^(" + ahead() + ".)+" + part(),
		}[random.IntN(3)]
		a, err := Compile(&work.Budget{}, expression)
		require.NoError(t, err, expression)
		judge := regexp2.MustCompile(expression, regexp2.ECMAScript)
		for range 40 {
			text := randomText(random)
			want, err := judge.MatchString(text)
			require.NoError(t, err)
			require.Equal(t, want, a.Matches(text), "%s on %q", expression, text)
		}
	}
}

// In this syntax and alphabet, Go's expressions mean what ECMA-262's do.
func TestAutomataMatchAsGoDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		expression := randomExpression(random, 4)
		a, err := Compile(&work.Budget{}, expression)
		require.NoError(t, err, expression)
		judge := regexp.MustCompile(expression)
		for range 40 {
			text := randomText(random)
			require.Equal(t, judge.MatchString(text), a.Matches(text), "%s on %q", expression, text)
		}
	}
}

func formatOf(t *testing.T, name string) *Automaton {
	a, err := Formats()[name].Automaton()
	require.NoError(t, err, name)
	return a
}

func TestEveryFormatHasStrings(t *testing.T) {
	for name := range Formats() {
		assert.Positive(t, formatOf(t, name).Counts()[0], name)
	}
}

func TestDatesAreThoseOfTheCalendar(t *testing.T) {
	dates := formatOf(t, "date")
	first, end := clock.Date(1, 1, 1, 0, 0, 0, 0, clock.UTC), clock.Date(10000, 1, 1, 0, 0, 0, 0, clock.UTC)
	assert.EqualValues(t, (end.Unix()-first.Unix())/(24*60*60), dates.Counts()[0])
	for _, year := range []int{1900, 2000, 2023, 2024} {
		for i := range 14 * 33 {
			text := fmt.Sprintf("%d-%02d-%02d", year, i/33, i%33)
			_, err := clock.Parse(clock.DateOnly, text)
			require.Equal(t, err == nil, dates.Matches(text), text)
		}
	}
}

func TestAddressesAreThoseThatGoParses(t *testing.T) {
	v4, v6 := formatOf(t, "ipv4"), formatOf(t, "ipv6")
	parts := []string{"1", "1", "1", "ffff", "0a", "", "255.0.10.199", "1.2.3.256", "01.2.3.4", "12345"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 15000 {
		groups := make([]string, 1+random.IntN(9))
		for i := range groups {
			groups[i] = parts[random.IntN(6+4*random.IntN(2))]
		}
		text := strings.Join(groups, ":")
		address, _ := netip.ParseAddr(text)
		require.Equal(t, address.Is4(), v4.Matches(text), text)
		require.Equal(t, address.Is6(), v6.Matches(text), text)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`^(?!a)[\w-]{2,3}(\u00e9|\p{L})*$`, "bcé")
	f.Fuzz(func(t *testing.T, expression, text string) {
		a, err := Compile(&work.Budget{}, expression)
		if err != nil {
			return
		}
		if state := a.Run(text); state > 0 {
			require.Positive(t, a.Counts()[state], "a dead end")
		}
	})
}
