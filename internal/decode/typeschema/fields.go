package typeschema

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pkg/errors"
)

// A field is one that encoding/json may fill, of a struct or of one that is embedded in it.
type field struct {
	reflect.StructField
	name    string
	options []string
	// rank is lower for the field that wins a name: one that is less deeply embedded, or else has the name from its tag.
	rank int
}

func (m *maker) object(t reflect.Type) (*jsonschema.Schema, error) {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing()}
	fields := fieldsOf(t, nil)
	for i, f := range fields {
		rivals := slices.Delete(slices.Clone(fields), i, i+1)
		if slices.ContainsFunc(rivals, func(rival field) bool { return rival.name == f.name && rival.rank <= f.rank }) {
			continue
		}
		property, err := m.property(f)
		if err != nil {
			return nil, errors.WithMessagef(err, "field %s", f.Name)
		}
		s.Properties[f.name], s.PropertyOrder = property, append(s.PropertyOrder, f.name)
		if !slices.Contains(f.options, "omitempty") && !slices.Contains(f.options, "omitzero") {
			s.Required = append(s.Required, f.name)
		}
	}
	return s, nil
}

// tagName matches the names that encoding/json takes from a tag. It passes over any other without a word.
var tagName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@[\]^_{|}~ ]+$`)

// fieldsOf takes the structs in which this one is embedded.
func fieldsOf(t reflect.Type, outer []reflect.Type) (fields []field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		parts, inner := strings.Split(tag, ","), pointee(f.Type)
		parts[0] = tagName.FindString(parts[0])
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case tag == "-", !f.IsExported() && (!embedded || inner != f.Type): // encoding/json cannot make what such a pointer points to.
		case embedded && parts[0] == "":
			fields = append(fields, fieldsOf(inner, append(slices.Clip(outer), t))...)
		default:
			fields = append(fields, field{f, cmp.Or(parts[0], f.Name), parts[1:], 2*len(outer) - min(len(parts[0]), 1)})
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

const naturalPattern = `(0|[1-9][0-9]{0,17})`

// asText has the patterns of values that are written inside a string, as a map's key or by the option "string".
var asText = map[reflect.Kind]string{
	reflect.Bool:    `^(true|false)$`,
	reflect.Int:     `^-?` + naturalPattern + `$`,
	reflect.Int64:   `^-?` + naturalPattern + `$`,
	reflect.Uint:    `^` + naturalPattern + `$`,
	reflect.Uint64:  `^` + naturalPattern + `$`,
	reflect.Float32: `^-?` + naturalPattern + `(\.[0-9]{1,17})?$`,
	reflect.Float64: `^-?` + naturalPattern + `(\.[0-9]{1,17})?$`,
}

func (m *maker) property(f field) (*jsonschema.Schema, error) {
	m.path = append(m.path, f.name)
	defer func() { m.path = m.path[:len(m.path)-1] }()
	if meaning := f.Tag.Get("jsonschema"); meaning != "" {
		m.meanings = append(m.meanings, strings.Join(m.path, ".")+": "+meaning)
	}
	kind := pointee(f.Type).Kind()
	if !slices.Contains(f.options, "string") || kind > reflect.Float64 && kind != reflect.String { // The option is only for plain values.
		return m.schema(f.Type)
	}
	pattern, ok := asText[kind]
	if !ok {
		return nil, errors.Errorf(`the option "string" is not supported for %v`, f.Type)
	}
	s := &jsonschema.Schema{Type: "string", Pattern: pattern}
	if f.Type.Kind() == reflect.Pointer {
		return orNull(s), nil
	}
	return s, nil
}
