package number

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync"
)

// A number has at most usualDigits before its point, and as many after it, so that a model cannot stall in them.
// Bounds that leave no such number get the most that a float64 can need.
const (
	usualDigits    = 24
	mostWhole      = 308
	mostFraction   = 345
	exponentDigits = 3
)

var powers = sync.OnceValue(func() []*big.Int {
	powers := []*big.Int{big.NewInt(1)}
	for n := range mostWhole + mostFraction + 2 {
		powers = append(powers, new(big.Int).Mul(powers[n], big.NewInt(10)))
	}
	return powers
})

// Range is the spellings of the numbers within some bounds. It is immutable.
//
// Without its exponent, a number is a whole count of units, each a 1 in the last decimal place that may be written.
type Range struct {
	bounds             Bounds
	lowest, highest    float64
	decimals           int
	step               *big.Int // in units
	positive, negative sizes    // zero counts as positive
}

// sizes is the absolute values that numbers of one sign may have, in units.
type sizes struct {
	least, most *big.Int // nil if there are none
	// Every number with this many digits before its point is in range, unless it starts with 0.
	sureFrom, sureTo int
}

// Integers returns the integers within bounds, as plain digits, or nil if there are none.
// A side with no bound ends where int64 does, if that leaves any.
func Integers(b Bounds) *Range {
	b = b.Intersect(Bounds{Step: big.NewRat(1, 1)})
	small := b
	if b.Min.Value == nil {
		small.Min.Value = big.NewRat(math.MinInt64, 1)
	}
	if b.Max.Value == nil {
		small.Max.Value = big.NewRat(math.MaxInt64, 1)
	}
	if r := newRange(small, usualDigits, 0); r != nil {
		return r
	}
	return newRange(b, mostWhole, 0)
}

// Numbers returns the numbers within bounds, or nil if there are none.
func Numbers(b Bounds) *Range {
	b.Min, b.Max = b.Min.inclusive(1), b.Max.inclusive(-1)
	if r := newRange(b, usualDigits, usualDigits); r != nil {
		return r
	}
	return newRange(b, mostWhole, mostFraction)
}

func newRange(b Bounds, digits, decimals int) *Range {
	r := &Range{bounds: b, decimals: decimals, step: powers()[0], lowest: math.Inf(-1), highest: math.Inf(1)}
	scale := new(big.Rat).SetInt(powers()[decimals])
	if b.Step != nil {
		r.step = new(big.Rat).Mul(b.Step, scale).Num()
	}
	// reach returns how many units the numbers go from zero towards a bound.
	reach := func(bound Bound, towards int64) *big.Int {
		most := new(big.Int).Sub(powers()[digits+decimals], powers()[0])
		if bound.Value == nil {
			return most
		}
		units := new(big.Rat).Mul(bound.Value, scale)
		units.Mul(units, big.NewRat(towards, 1))
		floor := new(big.Int).Div(units.Num(), units.Denom())
		if bound.Exclusive && units.IsInt() {
			floor.Sub(floor, powers()[0])
		}
		return smaller(floor, most)
	}
	up, down := reach(b.Max, 1), reach(b.Min, -1)
	r.positive = r.sizes(larger(new(big.Int).Neg(down), new(big.Int)), up)
	r.negative = r.sizes(larger(new(big.Int).Neg(up), powers()[0]), down)
	if r.positive.most == nil && r.negative.most == nil {
		return nil
	}
	if b.Min.Value != nil {
		r.lowest, _ = b.Min.Value.Float64()
	}
	if b.Max.Value != nil {
		r.highest, _ = b.Max.Value.Float64()
	}
	return r
}

func (r *Range) sizes(least, most *big.Int) sizes {
	s := sizes{least: least, most: most}
	if !r.meets(s, least, most) {
		return sizes{}
	}
	if r.step.BitLen() == 1 {
		if least.BitLen() > 1 {
			s.sureFrom = len(least.String()) - r.decimals + 1
		}
		s.sureTo = len(most.String()) - r.decimals - 1
	}
	return s
}

func smaller(a, b *big.Int) *big.Int {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func larger(a, b *big.Int) *big.Int {
	if a.Cmp(b) > 0 {
		return a
	}
	return b
}

// meets reports whether one of the sizes, from lo to hi, is a multiple of the step.
func (r *Range) meets(s sizes, lo, hi *big.Int) bool {
	lo, hi = larger(lo, s.least), smaller(hi, s.most)
	if lo.Cmp(hi) > 0 {
		return false
	}
	if r.step.BitLen() == 1 {
		return true
	}
	var last big.Int
	return last.Sub(hi, last.Mod(hi, r.step)).Cmp(lo) >= 0
}

// Follows reports whether JSON's syntax lets a byte follow the start of a number.
func Follows(text string, b byte) bool {
	var last byte
	if text != "" {
		last = text[len(text)-1]
	}
	switch b {
	case '-', '+':
		return last == 'e' || last == 'E' || text == "" && b == '-'
	case '.':
		return isDigit(last) && !strings.ContainsAny(text, ".eE")
	case 'e', 'E':
		return isDigit(last) && !strings.ContainsAny(text, "eE")
	}
	return isDigit(b) && text != "0" && text != "-0"
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// Check reports whether a text starts a number of the range, and whether it is one.
// The text is a live one, and one more byte that [Follows] it.
func (r *Range) Check(text string) (live, whole bool) {
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		return r.checkExponent(text, text[at+1:])
	}
	s := r.positive
	text, negative := strings.CutPrefix(text, "-")
	if negative {
		s = r.negative
	}
	before, after, hasPoint := strings.Cut(text, ".")
	switch {
	case s.most == nil || len(after) > r.decimals || hasPoint && r.decimals == 0:
		return false, false
	case text == "":
		return true, false
	}
	complete := isDigit(text[len(text)-1])
	if before != "0" && s.sureFrom <= len(before) && len(before) <= s.sureTo {
		return true, complete
	}

	var digits, lo, hi big.Int
	digits.SetString(before+after, 10)
	// Each turn takes the numbers that have one more digit before the point.
	for shift := r.decimals - len(after); ; shift++ {
		lo.Mul(&digits, powers()[shift])
		if lo.Cmp(s.most) > 0 {
			return false, false
		}
		hi.Sub(hi.Add(&lo, powers()[shift]), powers()[0])
		if r.meets(s, &lo, &hi) {
			return true, complete && shift == r.decimals-len(after) && r.meets(s, &lo, &lo)
		}
		if hasPoint || before == "0" {
			return false, false
		}
	}
}

// checkExponent is Check for a text that ends in an exponent. There are few enough of those to try each.
func (r *Range) checkExponent(text, exponent string) (live, whole bool) {
	digits := len(strings.TrimLeft(exponent, "+-"))
	if r.bounds.Step != nil || digits > exponentDigits {
		return false, false
	}
	if digits > 0 && r.has(text) {
		return true, true
	}
	if digits == exponentDigits || digits > 0 && r.isPast(text, exponent) {
		return false, false
	}
	for _, b := range []byte("0123456789-") {
		if Follows(text, b) {
			if live, _ := r.checkExponent(text+string(b), exponent+string(b)); live {
				return true, false
			}
		}
	}
	return false, false
}

// isPast reports whether more digits in a number's exponent only take it further from the range.
func (r *Range) isPast(text, exponent string) bool {
	f, err := strconv.ParseFloat(text, 64)
	limit := math.Copysign(math.Inf(1), f)
	if exponent[0] == '-' {
		limit = 0
	}
	return err != nil || f == 0 || max(f, limit) < r.lowest || min(f, limit) > r.highest
}

// has reports whether a number with an exponent is in range. Zero, and what rounds to it, is written without one.
func (r *Range) has(text string) bool {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || f == 0 || f < r.lowest || f > r.highest {
		return false
	}
	if r.lowest < f && f < r.highest {
		return true
	}
	value, _ := new(big.Rat).SetString(text)
	return r.bounds.Has(value)
}
