package schema

import (
	"math"
	"math/big"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// numberFormats has OpenAPI's formats of numbers that add a bound to ours.
var numberFormats = map[string]number.Bounds{
	"int8":   integers(math.MinInt8, math.MaxInt8),
	"int16":  integers(math.MinInt16, math.MaxInt16),
	"int32":  integers(math.MinInt32, math.MaxInt32),
	"int64":  integers(math.MinInt64, math.MaxInt64),
	"uint8":  integers(0, math.MaxUint8),
	"uint16": integers(0, math.MaxUint16),
	"uint32": integers(0, math.MaxUint32),
	"uint64": integers(0, math.MaxUint64),
	"float":  between(new(big.Rat).SetFloat64(-math.MaxFloat32), new(big.Rat).SetFloat64(math.MaxFloat32)),
}

// unsupportedFormats has those that a draft defines and that we do not enforce.
var unsupportedFormats = []string{"regex", "uri-template", "relative-json-pointer", "color", "style", "phone", "host-name", "ip-address"}

func integers(lo int64, hi uint64) number.Bounds {
	return between(big.NewRat(lo, 1), new(big.Rat).SetUint64(hi))
}

func between(lo, hi *big.Rat) number.Bounds {
	return number.Bounds{Min: number.Bound{Value: lo}, Max: number.Bound{Value: hi}}
}

func (a alternative) formats() (names []*node) {
	for _, clause := range a.clauses {
		names = append(names, clause.formats...)
	}
	return names
}

func (a alternative) withinFormats(bounds number.Bounds) number.Bounds {
	for _, name := range a.formats() {
		bounds = bounds.Intersect(numberFormats[name.scalar])
	}
	return bounds
}

// formatted returns the strings of an alternative, or nil.
func (c *compiler) formatted(a alternative, l limits) *pattern.Strings {
	parts := c.patterns(a)
	// A format of no draft may just name the pattern or the enum beside it, as zod's "starts_with" does.
	spelledOut := slices.ContainsFunc(a.clauses, func(c *clause) bool { return c.pattern != nil || c.enums != nil })
	for _, name := range a.formats() {
		format, known := pattern.Formats()[name.scalar]
		if !known && spelledOut && !slices.Contains(unsupportedFormats, name.scalar) {
			continue
		}
		if !known {
			c.fail(name.parent.errorf(`"format" %.80q is not supported; use "pattern" in its place`, name.scalar))
			return nil
		}
		parts = include(parts, c.automaton(format.Automaton()))
		l.length.max = min(l.length.max, format.MaxLength)
	}
	return c.strings(parts, l.length)
}
