// Package number decides which texts start a JSON number that is within bounds. Its arithmetic is exact.
package number

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

// Parse returns the value of a JSON number, which must be within the range of a float64.
func Parse(text string) (*big.Rat, error) {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) <= 400 && len(exponent) <= 4 {
		if value, ok := new(big.Rat).SetString(text); ok {
			if f, _ := value.Float64(); !math.IsInf(f, 0) && (f != 0 || value.Sign() == 0) {
				return value, nil
			}
		}
	}
	return nil, errors.Errorf("the number %.40s has too many digits, or is outside the range of a float64", text)
}

// Bound is one end of an interval. With no Value, the interval has no end on that side.
type Bound struct {
	Value     *big.Rat
	Exclusive bool
}

// admits reports whether x is inside a lower bound, for side 1, or an upper one, for side -1.
func (b Bound) admits(x *big.Rat, side int) bool {
	if b.Value == nil {
		return true
	}
	order := x.Cmp(b.Value) * side
	return order > 0 || order == 0 && !b.Exclusive
}

func (b Bound) tighter(other Bound, side int) Bound {
	if other.Value != nil && b.admits(other.Value, side) {
		return other
	}
	return b
}

// inclusive moves an exclusive bound to the next float64 inside it. A reader rounds 0.99999999999999999 to 1.
func (b Bound) inclusive(side int) Bound {
	if !b.Exclusive {
		return b
	}
	f, _ := b.Value.Float64()
	f = math.Nextafter(f, math.Inf(side))
	if math.IsInf(f, 0) {
		return b
	}
	value, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64))
	return Bound{Value: value}
}

// Bounds is a set of numbers. Its zero value has them all.
type Bounds struct {
	Min, Max Bound
	Step     *big.Rat // If there is one, it is positive, and each number is a multiple of it.
}

// Intersect returns the numbers that are in both sets.
func (b Bounds) Intersect(other Bounds) Bounds {
	return Bounds{b.Min.tighter(other.Min, 1), b.Max.tighter(other.Max, -1), commonMultiple(b.Step, other.Step)}
}

func commonMultiple(a, b *big.Rat) *big.Rat {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	times := new(big.Rat).Quo(a, b).Denom()
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(times))
}

// Has reports whether x is in the set.
func (b Bounds) Has(x *big.Rat) bool {
	return b.Min.admits(x, 1) && b.Max.admits(x, -1) && (b.Step == nil || new(big.Rat).Quo(x, b.Step).IsInt())
}

// Crossed reports whether nothing lies between Min and Max.
func (b Bounds) Crossed() bool {
	return b.Min.Value != nil && b.Max.Value != nil && (!b.Min.admits(b.Max.Value, 1) || !b.Max.admits(b.Min.Value, -1))
}
