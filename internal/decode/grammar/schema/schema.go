// Package schema compiles a JSON Schema to a graph of the values that may stand in each place.
//
// Every value of the graph fits the schema, though not every spelling of one that fits is in the graph: required
// properties come in order, for one. No part of the graph is empty, so any start of a value can be finished.
package schema

import (
	"encoding/binary"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// Compile returns the values that fit a schema. The result is immutable.
func Compile(budget *work.Budget, data []byte) (*Value, error) {
	value, err := compile(budget, data, anything)
	return value, errors.WithMessage(err, "schema")
}

// CompileObject is [Compile] for the objects alone.
func CompileObject(budget *work.Budget, data []byte) (*Value, error) {
	value, err := compile(budget, data, object)
	return value, errors.WithMessage(err, "schema")
}

// compiler keeps its first error. After that, each step returns at once with something harmless.
type compiler struct {
	budget   *work.Budget
	document *document
	err      error

	numbers   map[*node]int // for keys
	expanded  map[*node][]alternative
	expanding map[*node]bool
	possibles map[string]bool
	values    map[string]*Value
	queue     []*Value // every value, in the order made

	regexps    map[string]*pattern.Automaton
	stringSets map[stringsKey]*pattern.Strings
	ranges     map[string]*number.Range
	constants  map[*node]*node
}

func compile(budget *work.Budget, data []byte, allowed kinds) (*Value, error) {
	if err := budget.Spend(8 * len(data)); err != nil {
		return nil, err
	}
	root, err := parse(budget, data)
	if err != nil {
		return nil, err
	}
	c := &compiler{
		budget: budget, document: newDocument(root),
		numbers: map[*node]int{}, expanded: map[*node][]alternative{}, expanding: map[*node]bool{},
		possibles: map[string]bool{}, values: map[string]*Value{},
		regexps: map[string]*pattern.Automaton{}, stringSets: map[stringsKey]*pattern.Strings{},
		ranges: map[string]*number.Range{}, constants: map[*node]*node{},
	}
	value := c.value([]*node{root, c.invent(newClause(root, allowed))})
	for i := 0; i < len(c.queue) && c.err == nil; i++ {
		c.fill(c.queue[i])
		if errors.Is(c.err, pattern.ErrStates) {
			c.err = c.place(c.queue[i]).errorf("%v", c.err)
		}
	}
	c.findExisting()
	if !value.exists {
		c.fail(whyEmpty(value, allowed))
	}
	c.prune()
	c.checkWidth()
	if c.err != nil {
		return nil, c.err
	}
	for _, v := range c.queue {
		v.schemas, v.texts = nil, nil // They would keep the schema's text in memory.
	}
	return value, nil
}

// fail keeps an error, and reports whether there was one.
func (c *compiler) fail(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return err != nil
}

// place returns the schema that an error about a value names.
func (c *compiler) place(v *Value) *node {
	if len(v.schemas) == 0 {
		return c.document.root
	}
	return v.schemas[0]
}

// spend reports whether to go on.
func (c *compiler) spend(units int) bool {
	c.fail(c.budget.Spend(units))
	return c.err == nil
}

// invent returns a schema that is not in the text, and says what a clause does.
func (c *compiler) invent(clause *clause) *node {
	schema := &node{parent: clause.source.parent, name: clause.source.name}
	c.expanded[schema] = only(clause)
	return schema
}

// key identifies a list of schemas.
func (c *compiler) key(schemas []*node) string {
	c.spend(32 + 16*len(schemas))
	var key []byte
	for _, schema := range schemas {
		if c.numbers[schema] == 0 {
			c.numbers[schema] = len(c.numbers) + 1
		}
		key = binary.AppendUvarint(key, uint64(c.numbers[schema]))
	}
	return string(key)
}

// value returns the values that fit all of some schemas. It is filled in later, which lets a schema hold itself.
func (c *compiler) value(schemas []*node) *Value {
	for i, schema := range schemas {
		schemas[i] = c.target(schema)
	}
	key := c.key(schemas)
	if c.values[key] == nil {
		c.spend(256)
		c.values[key] = &Value{schemas: schemas, number: len(c.queue)}
		c.queue = append(c.queue, c.values[key])
	}
	return c.values[key]
}

// target returns what a schema that is only a $ref points at, so that all such share one value.
func (c *compiler) target(schema *node) *node {
	ref := schema.members["$ref"]
	if ref == nil || len(schema.members) > 1 && !c.document.isOld || !c.spend(256+len(ref.scalar)) {
		return schema
	}
	target, err := c.document.resolve(ref)
	if c.fail(err) {
		return schema
	}
	return target
}

func (c *compiler) fill(v *Value) {
	for _, a := range c.expandAll(v.schemas) {
		a = tagged(a)
		a.kinds = c.exclusive(a)
		c.refuse(a)
		if c.err != nil {
			return
		}
		if values, listed := c.listed(a); listed {
			c.addListed(v, a, values)
		} else {
			c.addKinds(v, a)
		}
	}
	v.Words = pattern.NewWords(v.Words)
}

// refuse fails if an unsupported keyword bears on an alternative.
func (c *compiler) refuse(a alternative) {
	for _, clause := range a.clauses {
		for _, k := range clause.refused {
			if unsupported[k.name]&a.kinds != 0 {
				c.fail(k.parent.errorf("%q is not supported; remove it, and check that in the answer", k.name))
				return
			}
		}
	}
}

func (c *compiler) addKinds(v *Value, a alternative) {
	l := c.limits(a)
	if a.kinds&null != 0 {
		v.Words = append(v.Words, "null")
	}
	if a.kinds&boolean != 0 {
		v.Words = append(v.Words, "false", "true")
	}
	if a.kinds&numeric != 0 {
		v.Numbers = include(v.Numbers, c.numberRange(a, l))
	}
	if a.kinds&text != 0 {
		v.Strings = include(v.Strings, c.formatted(a, l))
	}
	if a.kinds&array != 0 {
		v.Arrays = append(v.Arrays, c.array(a, l))
	}
	if a.kinds&object != 0 {
		v.Objects = append(v.Objects, c.object(a, l))
	}
}

func include[T any](parts []*T, part *T) []*T {
	if part == nil {
		return parts
	}
	return union(parts, []*T{part})
}

func (c *compiler) array(a alternative, l limits) *Array {
	positions := 0
	for _, clause := range a.clauses {
		positions = max(positions, len(clause.prefix))
	}
	result := &Array{Min: l.items.min, Max: l.items.max}
	for i := 0; i <= positions && i < result.Max && c.err == nil; i++ {
		result.items = append(result.items, c.value(c.itemSchemas(a, i)))
	}
	return result
}
