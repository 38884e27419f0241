package schema

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// A oneOf is an anyOf once no value can fit two of its branches. This file proves that. It may fail to see that
// nothing fits, but is never wrong when it says so. So it leaves out formats, which some validators do not check,
// and all else in which we allow less than the schema does.

// lookDepth bounds how far into properties and items a proof looks.
const lookDepth = 8

// tagged makes a discriminator's property required. OpenAPI and pydantic tell branches apart by it, even if it has a default.
func tagged(a alternative) alternative {
	a.clauses = slices.Clip(a.clauses)
	for _, branch := range a.branches {
		schema := branch.parent.parent
		if d := schema.members["discriminator"]; d != nil && d.word("propertyName") != "" {
			tag := newClause(schema, anything)
			tag.required = []string{d.word("propertyName")}
			a.clauses = append(a.clauses, tag)
		}
	}
	return a
}

// exclusive returns the types in which an alternative fits no other branch of its oneOfs.
// It leaves out a type of which another branch allows every value, and fails at any other overlap.
func (c *compiler) exclusive(a alternative) kinds {
	for _, branch := range a.branches {
		for _, other := range branch.parent.children {
			if other != branch && c.spend(16) {
				a.kinds &^= c.allOf(other)
			}
		}
	}
	for _, branch := range a.branches {
		for _, other := range branch.parent.children {
			if other != branch && c.err == nil && c.anyPossible(c.both(other, []alternative{a}, c.expand(other)), lookDepth) {
				c.fail(branch.parent.parent.errorf(`a value may fit both branch %s and branch %s of "oneOf"; `+
					`use "anyOf", or give each branch a required property with a "const" of its own`, branch.name, other.name))
			}
		}
	}
	return a.kinds
}

// allOf returns types of which a schema allows every value.
func (c *compiler) allOf(schema *node) (all kinds) {
	for _, a := range c.expand(schema) {
		c.spend(8 * len(a.clauses))
		if len(a.branches) > 0 {
			continue
		}
		for _, clause := range a.clauses {
			a.kinds &^= clause.constrains()
		}
		all |= a.kinds
	}
	return all
}

func (c *compiler) anyPossible(alternatives []alternative, depth int) bool {
	return slices.ContainsFunc(alternatives, func(a alternative) bool { return c.possible(a, depth) })
}

// allPossible reports whether a value may fit all of some schemas.
func (c *compiler) allPossible(schemas []*node, depth int) bool {
	if depth == 0 {
		return true
	}
	key := c.key(schemas)
	if _, known := c.possibles[key]; !known {
		c.possibles[key] = true // for a schema that holds itself
		c.possibles[key] = c.anyPossible(c.expandAll(schemas), depth-1)
	}
	return c.possibles[key]
}

func (c *compiler) possible(a alternative, depth int) bool {
	l := c.limits(a)
	if values, listed := c.listed(a); listed {
		return slices.ContainsFunc(values, func(value *node) bool { return a.kinds&value.kind != 0 && c.mayBe(a, l, value) })
	}
	return a.kinds&(null|boolean) != 0 ||
		a.kinds&numeric != 0 && !l.bounds.Crossed() ||
		a.kinds&text != 0 && c.strings(c.patterns(a), l.length) != nil ||
		a.kinds&array != 0 && l.items.min <= l.items.max && (l.items.min == 0 || c.allPossible(c.itemSchemas(a, 0), depth)) ||
		a.kinds&object != 0 && l.size.min <= l.size.max && c.possibleObject(a, depth)
}

// mayBe checks a listed value of a type that the alternative allows.
func (c *compiler) mayBe(a alternative, l limits, value *node) bool {
	switch value.kind {
	case numeric:
		_, fits := c.spellNumber(a, l, value)
		return fits
	case text:
		return c.has(c.strings(c.patterns(a), l.length), value.scalar)
	}
	return true
}

func (c *compiler) possibleObject(a alternative, depth int) bool {
	for _, clause := range a.clauses {
		for _, name := range clause.required {
			if c.err != nil || !c.allPossible(c.propertySchemas(a, name), depth) {
				return false
			}
		}
	}
	return true
}

// constrains returns the types of which the clause may refuse some values and allow others.
func (c *clause) constrains() (types kinds) {
	if len(c.enums) > 0 {
		return anything
	}
	for _, keyword := range c.refused {
		types |= unsupported[keyword.name]
	}
	if c.bounds.Min.Value != nil || c.bounds.Max.Value != nil || c.bounds.Step != nil {
		types |= numeric
	}
	if c.length != anyCount || c.pattern != nil || c.formats != nil {
		types |= text
	}
	if c.items != anyCount || c.prefix != nil || c.rest != nil {
		types |= array
	}
	if c.size != anyCount || c.properties != nil || c.required != nil || c.patternProperties != nil || c.additional != nil || c.propertyNames != nil {
		types |= object
	}
	return types
}

func (c *compiler) has(s *pattern.Strings, text string) bool {
	return s != nil && c.spend(8*len(text)) && s.Has(text)
}
