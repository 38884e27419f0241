package number

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// spellings calls visit with each live text of up to some bytes, and whether it is whole.
func spellings(r *Range, text, alphabet string, length int, visit func(text string, whole bool)) {
	for _, b := range []byte(alphabet) {
		if len(text) == length || !Follows(text, b) {
			continue
		}
		if live, whole := r.Check(text + string(b)); live {
			visit(text+string(b), whole)
			spellings(r, text+string(b), alphabet, length, visit)
		}
	}
}

func randomBounds(random *rand.Rand, denominator int64) Bounds {
	bound := func() Bound { return Bound{big.NewRat(random.Int64N(400)-150, denominator), random.IntN(2) == 0} }
	b := Bounds{Min: bound(), Max: bound()}
	if random.IntN(2) == 0 {
		b.Step = big.NewRat(1+random.Int64N(30), denominator)
	}
	return b
}

func TestTheLiveTextsAreThePrefixesOfTheIntegersInRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		b := randomBounds(random, 1+random.Int64N(2))
		want, got := map[string]bool{}, map[string]bool{}
		for n := int64(-150); n < 250; n++ {
			if x := big.NewRat(n, 1); b.Has(x) {
				text := x.RatString()
				for i := 1; i <= len(text); i++ {
					want[text[:i]] = want[text[:i]] || i == len(text)
				}
			}
		}
		if r := Integers(b); r != nil {
			spellings(r, "", "-0123456789.e", 6, func(text string, whole bool) { got[text] = whole })
		}
		require.Equal(t, want, got, "%+v", b)
	}
}

func TestDecimalsAreWholeJustWhenInRange(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 12 {
		b := randomBounds(random, 10)
		got := map[string]bool{}
		if r := Numbers(b); r != nil {
			spellings(r, "", "-0123456789.e", 4, func(text string, whole bool) {
				got[text] = whole
				if whole {
					x, err := Parse(text)
					require.NoError(t, err)
					require.True(t, b.Has(x), "%s in %+v", text, b)
					return
				}
				goesOn := false
				spellings(r, text, "-0123456789.", len(text)+1, func(string, bool) { goesOn = true })
				require.True(t, goesOn, "%s is a dead end in %+v", text, b)
			})
		}
		for n := int64(-99); n < 250; n++ {
			x := big.NewRat(n, 10)
			require.Equal(t, b.Has(x), got[x.FloatString(1)], "%v in %+v", x, b)
		}
	}
}

// Each exponent that is tried allocates its text, and there are over 2,000.
func TestAHopelessExponentIsGivenUpEarly(t *testing.T) {
	r := Numbers(Bounds{Min: Bound{Value: big.NewRat(1500, 1)}, Max: Bound{Value: big.NewRat(2000, 1)}})
	for _, text := range []string{"0e", "1e"} {
		allocations := testing.AllocsPerRun(1, func() {
			live, _ := r.Check(text)
			require.False(t, live, text)
		})
		require.Less(t, allocations, 500.0, text)
	}
}
