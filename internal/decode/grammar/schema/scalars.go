package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

func (c *compiler) numberRange(a alternative, l limits) *number.Range {
	l.bounds = a.withinFormats(l.bounds)
	build := number.Integers
	if a.kinds&fraction != 0 {
		build = number.Numbers
	}
	if a.kinds&integer == 0 {
		c.fail(a.branches[0].parent.parent.errorf(`an integer fits two branches of "oneOf"; use "anyOf"`))
	}
	key := fmt.Sprint(a.kinds&numeric, l.bounds)
	if _, built := c.ranges[key]; c.spend(256+16*len(key)) && !built && c.spend(4096) {
		c.ranges[key] = build(l.bounds)
	}
	return c.ranges[key]
}

// regexp compiles a pattern. An error names the place where it stands.
func (c *compiler) regexp(place *node, expression string) *pattern.Automaton {
	if c.regexps[expression] == nil && c.err == nil {
		automaton, err := pattern.Compile(c.budget, expression)
		if err != nil {
			c.fail(place.parent.errorf(`"pattern" %.80q: %v`, expression, err))
		}
		c.regexps[expression] = automaton
	}
	if !c.spend(len(expression)) {
		return pattern.Any
	}
	return c.regexps[expression]
}

func (c *compiler) patterns(a alternative) (parts []*pattern.Automaton) {
	for _, clause := range a.clauses {
		if clause.pattern != nil {
			parts = include(parts, c.regexp(clause.pattern, clause.pattern.scalar))
		}
	}
	return parts
}

type stringsKey struct {
	parts  string
	length counts
}

// strings returns the strings that all the parts accept, or nil.
func (c *compiler) strings(parts []*pattern.Automaton, length counts) *pattern.Strings {
	key := stringsKey{length: length}
	for _, part := range parts {
		key.parts += fmt.Sprintf("%p", part)
	}
	if s, built := c.stringSets[key]; !c.spend(32+len(key.parts)*len(parts)) || built {
		return s
	}
	automaton, err := pattern.Intersect(c.budget, parts...)
	if c.fail(err) {
		return nil
	}
	c.stringSets[key], err = pattern.NewStrings(c.budget, automaton, length.min, length.max)
	c.fail(err)
	return c.stringSets[key]
}

// listed returns the values that every enum of an alternative has, if it has an enum.
func (c *compiler) listed(a alternative) (values []*node, listed bool) {
	var enums []*enum
	for _, clause := range a.clauses {
		enums = append(enums, clause.enums...)
	}
	if len(enums) == 0 {
		return nil, false
	}
	shortest := slices.MinFunc(enums, func(a, b *enum) int { return len(a.values) - len(b.values) })
	for i, identity := range shortest.identities {
		if !c.spend(len(enums) * (32 + len(identity))) {
			break
		}
		if !slices.ContainsFunc(enums, func(e *enum) bool { return !e.has[identity] }) {
			values = append(values, shortest.values[i])
		}
	}
	return values, true
}

// addListed adds those of an enum's values that fit the rest of the alternative.
func (c *compiler) addListed(v *Value, a alternative, values []*node) {
	l := c.limits(a)
	l.bounds = a.withinFormats(l.bounds)
	for _, value := range values {
		if a.kinds&value.kind == 0 || !c.spend(128+8*len(a.clauses)) {
			continue
		}
		switch value.kind {
		case null, boolean:
			v.Words = append(v.Words, value.scalar)
		case numeric:
			if spelling, fits := c.spellNumber(a, l, value); fits {
				v.Words = append(v.Words, spelling)
			}
		case text:
			if c.has(c.formatted(a, l), value.scalar) {
				v.Words = append(v.Words, quote(value.scalar))
				v.texts = append(v.texts, value.scalar)
			}
		default:
			c.addKinds(v, alternative{clauses: append([]*clause{c.exactly(value)}, a.clauses...), kinds: value.kind})
		}
	}
}

// spellNumber writes 2.0 as 2, which Go also reads into an int.
func (c *compiler) spellNumber(a alternative, l limits, n *node) (spelling string, fits bool) {
	value, err := number.Parse(n.scalar)
	if c.fail(err) || !c.spend(512) || !l.bounds.Has(value) {
		return "", false
	}
	if !value.IsInt() {
		return n.scalar, a.kinds&fraction != 0
	}
	if !value.Num().IsInt64() && strings.ContainsAny(n.scalar, "eE") {
		return n.scalar, a.kinds&integer != 0
	}
	return value.RatString(), a.kinds&integer != 0
}

// exactly returns a clause that only one array or object fits.
func (c *compiler) exactly(value *node) *clause {
	result := newClause(value, value.kind)
	size := counts{len(value.children), len(value.children)}
	result.items, result.size, result.properties = size, size, map[string]*node{}
	for _, child := range value.children {
		if c.constants[child] == nil {
			constant := newClause(child, anything)
			c.fail(constant.addEnum(child))
			c.constants[child] = c.invent(constant)
		}
		c.spend(512)
		result.prefix = append(result.prefix, c.constants[child])
		result.required = append(result.required, child.name)
		result.properties[child.name] = c.constants[child]
	}
	result.names = result.required
	return result
}
