package schema

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
)

// maxAlternatives bounds the ways in which one value may fit, once anyOf and oneOf are multiplied out.
const maxAlternatives = 2000

// An alternative is one way to fit a schema: to fit all of some clauses.
type alternative struct {
	clauses  []*clause
	kinds    kinds   // what they all allow
	branches []*node // that it took, of each oneOf on the way
}

func only(c *clause) []alternative {
	if c.kinds == 0 {
		return nil
	}
	return []alternative{{clauses: []*clause{c}, kinds: c.kinds}}
}

var unconstrained = []alternative{{kinds: anything}}

// expand returns the alternatives of a schema. It does not look into properties or items.
func (c *compiler) expand(schema *node) []alternative {
	if alternatives, done := c.expanded[schema]; done {
		return alternatives
	}
	switch {
	case schema.is(true):
		return unconstrained
	case schema.is(false) || !c.spend(1024):
		return nil
	case schema.kind != object:
		c.fail(schema.errorf("a schema must be an object, true or false"))
		return nil
	case c.expanding[schema]:
		c.fail(schema.errorf(`"$ref" leads back here without going into a property or an item`))
		return nil
	}
	c.expanding[schema] = true
	c.expanded[schema] = c.expandKeywords(schema)
	delete(c.expanding, schema)
	return c.expanded[schema]
}

// expandKeywords goes through the keywords in order, which becomes the order of the properties.
func (c *compiler) expandKeywords(schema *node) []alternative {
	if ref := schema.members["$ref"]; ref != nil && c.document.isOld {
		return c.expandReference(ref)
	}
	own, err := readClause(schema)
	if c.fail(err) {
		return nil
	}
	c.fail(own.refuseForOldDrafts(c.document))
	alternatives := unconstrained
	if own.properties == nil {
		alternatives = only(own)
	}
	for _, k := range schema.children {
		switch k.name {
		case "properties":
			alternatives = c.both(k, alternatives, only(own))
		case "$ref":
			alternatives = c.both(k, alternatives, c.expandReference(k))
		case "allOf":
			for _, part := range c.list(k) {
				alternatives = c.both(k, alternatives, c.expand(part))
			}
		case "anyOf", "oneOf":
			alternatives = c.both(k, alternatives, c.expandBranches(k))
		}
	}
	return alternatives
}

func (c *compiler) list(k *node) []*node {
	if c.fail(expect(k, array, "a list of schemas")) {
		return nil
	}
	return k.children
}

func (c *compiler) expandReference(ref *node) []alternative {
	target, err := c.document.resolve(ref)
	if c.fail(err) {
		return nil
	}
	return c.expand(target)
}

func (c *compiler) expandBranches(k *node) (alternatives []alternative) {
	for _, branch := range c.list(k) {
		for _, a := range c.expand(branch) {
			if !c.spend(64 + 8*len(a.branches)) {
				return nil
			}
			if k.name == "oneOf" {
				a.branches = append(slices.Clip(a.branches), branch)
			}
			alternatives = append(alternatives, a)
		}
	}
	return alternatives
}

// both returns the ways to fit two schemas at once. An error names the place where they meet.
func (c *compiler) both(place *node, first, second []alternative) (alternatives []alternative) {
	if !c.spend(len(first) * len(second)) {
		return nil
	}
	for _, a := range first {
		for _, b := range second {
			if a.kinds&b.kinds == 0 {
				continue
			}
			if len(alternatives) == maxAlternatives {
				c.fail(place.errorf("a value may fit in more than %d ways; use fewer branches, or an enum", maxAlternatives))
			}
			if !c.spend(64 + (len(a.clauses)+len(a.branches)+8)*(len(b.clauses)+len(b.branches)+8)) {
				return nil
			}
			alternatives = append(alternatives, alternative{union(a.clauses, b.clauses), a.kinds & b.kinds, union(a.branches, b.branches)})
		}
	}
	return alternatives
}

// union keeps the order, and changes neither list.
func union[T comparable](first, second []T) []T {
	all := slices.Clip(first)
	for _, item := range second {
		if !slices.Contains(first, item) {
			all = append(all, item)
		}
	}
	return all
}

// expandAll returns the ways to fit all of some schemas.
func (c *compiler) expandAll(schemas []*node) []alternative {
	alternatives := unconstrained
	for _, schema := range schemas {
		alternatives = c.both(schema, alternatives, c.expand(schema))
	}
	return alternatives
}

// limits is what an alternative's clauses say of numbers and sizes.
type limits struct {
	bounds              number.Bounds
	length, items, size counts
}

func (c *compiler) limits(a alternative) limits {
	l := limits{length: anyCount, items: anyCount, size: anyCount}
	for _, clause := range a.clauses {
		c.spend(32)
		if clause.bounds != (number.Bounds{}) {
			l.bounds = l.bounds.Intersect(clause.bounds)
			c.spend(256)
		}
		if l.bounds.Step != nil && !c.spend(64*l.bounds.Step.Num().BitLen()) {
			break
		}
		l.length, l.items, l.size = l.length.intersect(clause.length), l.items.intersect(clause.items), l.size.intersect(clause.size)
	}
	return l
}

// itemSchemas returns the schemas of an array's item.
func (c *compiler) itemSchemas(a alternative, index int) (schemas []*node) {
	c.spend(8 * len(a.clauses))
	for _, clause := range a.clauses {
		if index < len(clause.prefix) {
			schemas = append(schemas, clause.prefix[index])
		} else if clause.rest != nil {
			schemas = append(schemas, clause.rest)
		}
	}
	return schemas
}

// propertySchemas returns the schemas of an object's property.
func (c *compiler) propertySchemas(a alternative, name string) []*node {
	return c.memberSchemas(a,
		func(clause *clause) *node { return clause.properties[name] },
		func(schema *node) bool { return c.spend(8*len(name)) && c.regexp(schema, schema.name).Matches(name) })
}

// memberSchemas returns the schemas of a property, given how each clause lists it, and which of patternProperties it matches.
func (c *compiler) memberSchemas(a alternative, listed func(*clause) *node, matches func(schema *node) bool) (schemas []*node) {
	for _, clause := range a.clauses {
		c.spend(16 + 16*len(clause.patternProperties))
		before := len(schemas)
		if schema := listed(clause); schema != nil {
			schemas = append(schemas, schema)
		}
		for _, schema := range clause.patternProperties {
			if matches(schema) {
				schemas = append(schemas, schema)
			}
		}
		if len(schemas) == before && clause.additional != nil {
			schemas = append(schemas, clause.additional)
		}
	}
	return schemas
}
