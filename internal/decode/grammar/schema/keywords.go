package schema

import (
	"math/big"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// unsupported lists the keywords of any draft that constrain and that we do not enforce, with the types that they constrain.
// JSON Schema gives a keyword that no draft has, such as "x-order", no meaning.
var unsupported = map[string]kinds{
	"not": anything, "if": anything, "$dynamicRef": anything, "$recursiveRef": anything, "extends": anything, "disallow": anything,
	"uniqueItems": array, "contains": array, "unevaluatedItems": array,
	"dependencies": object, "dependentRequired": object, "dependentSchemas": object, "unevaluatedProperties": object,
	"divisibleBy": numeric, "contentMediaType": text,
}

var typeNames = map[string]kinds{
	"null": null, "boolean": boolean, "integer": integer, "number": numeric, "string": text, "array": array, "object": object,
}

// counts bounds a length, or a number of items or properties.
type counts struct{ min, max int }

var anyCount = counts{0, pattern.Unbounded}

func (c counts) intersect(other counts) counts {
	return counts{max(c.min, other.min), min(c.max, other.max)}
}

// A clause is what one schema says by itself, without those that it brings in by $ref, allOf, anyOf and oneOf.
type clause struct {
	source  *node
	kinds   kinds
	refused []*node // unsupported keywords

	enums []*enum // from enum and const

	bounds number.Bounds

	length  counts
	pattern *node
	formats []*node // from format and contentEncoding

	items  counts
	prefix []*node
	rest   *node

	size              counts
	names             []string // of properties, in order
	properties        map[string]*node
	required          []string
	patternProperties []*node
	additional        *node
	propertyNames     *node
}

func newClause(source *node, allowed kinds) *clause {
	return &clause{source: source, kinds: allowed, length: anyCount, items: anyCount, size: anyCount}
}

// An enum is a list of values.
type enum struct {
	values     []*node
	identities []string
	has        map[string]bool
}

func newEnum(values ...*node) (*enum, error) {
	e := &enum{values: values, has: map[string]bool{}}
	for _, value := range values {
		identity, err := value.identity()
		if err != nil {
			return nil, err
		}
		e.identities = append(e.identities, identity)
		e.has[identity] = true
	}
	return e, nil
}

func readClause(schema *node) (*clause, error) {
	c := newClause(schema, anything)
	for _, keyword := range schema.children {
		if err := c.read(keyword); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *clause) read(k *node) (err error) {
	switch k.name {
	case "type":
		return c.readType(k)
	case "enum":
		if k.kind != array {
			return k.wrong("a list")
		}
		return c.addEnum(k.children...)
	case "const":
		return c.addEnum(k)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return c.readBound(k)

	case "minLength":
		c.length.min, err = readCount(k)
	case "maxLength":
		c.length.max, err = readCount(k)
	case "pattern":
		c.pattern, err = k, expect(k, text, "a string")
	case "format":
		c.formats, err = append(c.formats, k), expect(k, text, "a string")
	case "contentEncoding":
		if k.scalar == "base64" {
			c.formats = append(c.formats, k)
		}
	case "contentMediaType": // an annotation, unless refuseForOldDrafts says otherwise

	case "minItems":
		c.items.min, err = readCount(k)
	case "maxItems":
		c.items.max, err = readCount(k)
	case "prefixItems":
		c.prefix, err = k.children, expect(k, array, "a list of schemas")
	case "items":
		return c.readItems(k)
	case "additionalItems": // No draft has it beside prefixItems, but its meaning there is plain.
		if c.source.members["prefixItems"] != nil && c.source.members["items"] == nil {
			c.rest = k
		}

	case "minProperties":
		c.size.min, err = readCount(k)
	case "maxProperties":
		c.size.max, err = readCount(k)
	case "properties":
		c.properties, err = k.members, expect(k, object, "an object")
		for _, property := range k.children {
			c.names = append(c.names, property.name)
		}
	case "required":
		return c.readRequired(k)
	case "patternProperties":
		c.patternProperties, err = k.children, expect(k, object, "an object")
	case "additionalProperties":
		c.additional = k
	case "propertyNames":
		c.propertyNames = k

	default:
		c.readUnsupported(k)
	}
	return err
}

// readUnsupported lets through the few values of such keywords that allow everything or nothing.
func (c *clause) readUnsupported(k *node) {
	empty := k.kind == object && len(k.children) == 0
	switch {
	case unsupported[k.name] == 0:
	case k.name == "not" && (empty || k.is(true)):
		c.kinds = 0
	case (k.name == "not" || k.name == "uniqueItems") && k.is(false):
	case unsupported[k.name] == object && (empty || k.is(true)):
	default:
		c.refused = append(c.refused, k)
	}
}

// refuseForOldDrafts refuses what means something else in an earlier draft.
func (c *clause) refuseForOldDrafts(d *document) error {
	if d.isOld && c.source.word("contentMediaType") == "application/json" {
		c.refused = append(c.refused, c.source.members["contentMediaType"])
	}
	if d.lacksPrefixItems && c.source.members["prefixItems"] != nil && c.source.members["items"] != nil {
		return c.source.errorf(`"prefixItems" is not in the draft that "$schema" names; remove "$schema"`)
	}
	return nil
}

func expect(k *node, kind kinds, want string) error {
	if k.kind != kind {
		return k.wrong(want)
	}
	return nil
}

func (c *clause) readType(k *node) error {
	names := []*node{k}
	if k.kind == array {
		names = k.children
	}
	var allowed kinds
	for _, name := range names {
		if name.kind != text || typeNames[name.scalar] == 0 {
			return k.wrong(`"object", "array", "string", "number", "integer", "boolean" or "null", or a list of those`)
		}
		allowed |= typeNames[name.scalar]
	}
	c.kinds &= allowed
	return nil
}

func (c *clause) addEnum(values ...*node) error {
	e, err := newEnum(values...)
	c.enums = append(c.enums, e)
	return err
}

func (c *clause) readItems(k *node) error {
	switch {
	case k.kind != array:
		c.rest = k
	case c.source.members["prefixItems"] != nil:
		return k.wrong(`one schema, beside "prefixItems"`)
	default:
		c.prefix, c.rest = k.children, c.source.members["additionalItems"]
	}
	return nil
}

func (c *clause) readRequired(k *node) error {
	for _, name := range k.children {
		if name.kind != text {
			return k.wrong("a list of names")
		}
		c.required = append(c.required, name.scalar)
	}
	return expect(k, array, "a list of names")
}

func readNumber(k *node) (*big.Rat, error) {
	if k.kind != numeric {
		return nil, k.wrong("a number")
	}
	value, err := number.Parse(k.scalar)
	if err != nil {
		return nil, k.errorf("%v", err)
	}
	return value, nil
}

func readCount(k *node) (int, error) {
	value, err := readNumber(k)
	if err != nil {
		return 0, err
	}
	if !value.IsInt() || value.Sign() < 0 {
		return 0, k.wrong("a whole number that is not negative")
	}
	count, _ := value.Float64()
	return int(min(count, pattern.Unbounded)), nil
}

func (c *clause) readBound(k *node) error {
	// In draft 4, exclusiveMinimum is true or false, and says how to read minimum.
	flag := func(name string) bool { return c.source.members[name] != nil && c.source.members[name].is(true) }
	if k.kind == boolean && (k.name == "exclusiveMinimum" || k.name == "exclusiveMaximum") {
		return nil
	}
	value, err := readNumber(k)
	if err != nil {
		return err
	}
	var b number.Bounds
	switch k.name {
	case "minimum":
		b.Min = number.Bound{Value: value, Exclusive: flag("exclusiveMinimum")}
	case "maximum":
		b.Max = number.Bound{Value: value, Exclusive: flag("exclusiveMaximum")}
	case "exclusiveMinimum":
		b.Min = number.Bound{Value: value, Exclusive: true}
	case "exclusiveMaximum":
		b.Max = number.Bound{Value: value, Exclusive: true}
	case "multipleOf":
		if value.Sign() <= 0 {
			return k.wrong("above 0")
		}
		b.Step = value
	}
	c.bounds = c.bounds.Intersect(b)
	return nil
}
