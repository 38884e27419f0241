package sym

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEqualSizesAreWrittenAlike(t *testing.T) {
	a, b := Symbol("a"), Symbol("b")
	cancelled, exact := Quotient(Product(Int(12), b, a), Product(a, Int(4)))
	assert.True(t, exact)
	for want, forms := range map[string][]*Expr{
		"6 * a * b": {Product(b, Int(2), a, Int(3)), Product(Product(a, Int(6)), b)},
		"3 * b":     {cancelled, Sum(b, Product(b, Int(2)))},
		"a + b + 1": {Sum(Int(1), b, a), Sum(Sum(a, Int(3)), b, Int(-2))},
		"a":         {Sum(a, Int(0)), Product(Int(1), a), Sum(a, b, Product(b, Int(-1)))},
		"0":         {Sum(), Product(a, Int(0))},
	} {
		assert.Equal(t, want, forms[0].String())
		assert.True(t, forms[0].Equal(forms[1]), forms)
	}
}

func TestArithmeticKeepsValues(t *testing.T) {
	r, values := rand.New(rand.NewPCG(1, 2)), []float64{3, 7}
	var grow func(depth int) (*Expr, float64)
	grow = func(depth int) (*Expr, float64) {
		if n := r.IntN(8); depth == 0 && n < 4 {
			return Variable("ab"[n%2:][:1], n%2), values[n%2]
		} else if depth == 0 {
			return Int(int64(2*n - 10)), float64(2*n - 10)
		}
		a, x := grow(r.IntN(depth))
		b, y := grow(depth - 1)
		switch op := r.IntN(3); {
		case op == 0 && y != 0:
			q, exact := Quotient(a, b)
			require.True(t, !exact || math.Mod(x, y) == 0, "%v by %v", a, b)
			return q, math.Floor(x / y)
		case op == 1:
			return Sum(a, b), x + y
		}
		return Product(a, b), x * y
	}
	for range 2000 {
		e, want := grow(3)
		require.InDelta(t, want, e.Eval(values), 0, e)
	}
}
