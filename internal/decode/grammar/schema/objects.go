package schema

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

func (c *compiler) object(a alternative, l limits) *Object {
	result := &Object{size: l.size}
	allowed := c.allowedNames(a)
	required := map[string]bool{}
	var names, requiredNames []string
	for _, clause := range a.clauses {
		names = append(names, clause.names...)
		requiredNames = append(requiredNames, clause.required...)
	}
	for _, name := range requiredNames {
		required[name] = true
	}
	added := map[string]bool{}
	for _, name := range append(names, requiredNames...) {
		if !c.spend(192+4*len(name)) || added[name] {
			continue
		}
		added[name] = true
		value := &Value{}
		if allowed.Matches(name) {
			value = c.value(c.propertySchemas(a, name))
		}
		result.properties = append(result.properties, property{name: name, value: value, required: required[name]})
	}
	result.Others = c.others(a, allowed)
	return result
}

// allowedNames returns what propertyNames allows.
func (c *compiler) allowedNames(a alternative) *pattern.Automaton {
	names := &Value{}
	for _, clause := range a.clauses {
		if clause.propertyNames != nil {
			names.schemas = append(names.schemas, clause.propertyNames)
		}
	}
	if names.schemas == nil {
		return pattern.Any
	}
	names.schemas = append(names.schemas, c.invent(newClause(names.schemas[0], text)))
	c.fill(names)

	var parts []*pattern.Automaton
	for _, s := range names.Strings {
		parts = append(parts, c.automaton(s.Flatten(c.budget)))
	}
	if names.texts != nil {
		parts = append(parts, c.automaton(pattern.Exactly(c.budget, names.texts)))
	}
	return c.automaton(pattern.Unite(c.budget, parts...))
}

func (c *compiler) automaton(a *pattern.Automaton, err error) *pattern.Automaton {
	if c.fail(err) {
		return pattern.Any
	}
	return a
}

// others labels each name by the schemas that its value must fit.
func (c *compiler) others(a alternative, allowed *pattern.Automaton) *Others {
	parts, position := []*pattern.Automaton{allowed}, map[*node]int{}
	for _, clause := range a.clauses {
		for _, schema := range clause.patternProperties {
			position[schema] = len(parts)
			parts = append(parts, c.regexp(schema, schema.name))
		}
	}
	result := &Others{automaton: allowed}
	label := func(accepted []bool) int {
		if !accepted[0] {
			return 0
		}
		value := c.value(c.memberSchemas(a, func(*clause) *node { return nil }, func(schema *node) bool { return accepted[position[schema]] }))
		c.spend(len(result.values))
		result.values = include(result.values, value)
		return slices.Index(result.values, value) + 1
	}
	if len(parts) == 1 {
		label([]bool{true})
	} else {
		result.automaton = c.automaton(pattern.Combine(c.budget, parts, label))
	}
	return result
}

// settleOthers returns the other properties that an object may have, given which values are known to exist.
func (c *compiler) settleOthers(o *Object) *Others {
	result := *o.Others
	if !slices.ContainsFunc(result.values, func(v *Value) bool { return v.exists }) || !c.spend(128+32*result.automaton.Size()) {
		return nil
	}
	automaton := result.automaton.Keep(func(label int) bool { return result.values[label-1].exists })
	names, err := pattern.NewStrings(c.budget, automaton, 0, pattern.Unbounded)
	if c.fail(err) || names == nil {
		return nil
	}
	result.Names = names
	for _, p := range o.properties {
		if c.has(names, p.name) {
			result.listed = append(result.listed, result.key(p.name))
		}
	}
	slices.Sort(result.listed)

	counts := automaton.Counts()
	if slices.ContainsFunc(counts, func(count int) bool { return 0 < count && count < pattern.Unbounded }) {
		result.Counts = counts
	}
	result.spare = counts[0]
	if result.spare < pattern.Unbounded {
		result.spare -= len(result.listed)
	}
	return &result
}
