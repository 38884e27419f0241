// Package typeschema gives the JSON Schema of what encoding/json reads into a Go type.
//
// jsonschema-go describes what a type writes, and refuses recursion. So it gives the schemas of plain values
// here, and this package joins them as encoding/json reads them.
package typeschema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pkg/errors"
)

// Of returns a type's schema, whose properties are in the order of the fields, and a line for each field that its tag describes.
func Of(t reflect.Type) (_ json.RawMessage, meanings []string, _ error) {
	m := &maker{open: map[reflect.Type]bool{}, names: map[reflect.Type]string{}, defs: map[string]*jsonschema.Schema{}}
	for t.Kind() == reflect.Pointer && t.Name() == "" { // Whoever asks for a *T wants a T, and not nil.
		t = t.Elem()
	}
	s, err := m.schema(t)
	if err != nil {
		return nil, nil, err
	}
	if len(m.defs) > 0 {
		s.Defs = m.defs
	}
	data, err := json.Marshal(s)
	return data, m.meanings, errors.WithStack(err)
}

type maker struct {
	open  map[reflect.Type]bool   // those that the present one is a part of
	names map[reflect.Type]string // of those that contain themselves
	defs  map[string]*jsonschema.Schema

	path     []string // the names of the fields that the present type is in
	meanings []string
}

// schema returns one that the caller may change.
func (m *maker) schema(t reflect.Type) (*jsonschema.Schema, error) {
	if m.open[t] && m.names[t] == "" {
		m.names[t] = fmt.Sprint("type", len(m.names)+1)
	}
	if m.names[t] == "" {
		m.open[t] = t.Name() != ""
		s, err := m.describe(t)
		m.open[t] = false
		if m.names[t] == "" || err != nil {
			return s, err
		}
		m.defs[m.names[t]] = s
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + m.names[t]}, nil
}

// known are the types that read JSON in a way of their own.
var known = map[reflect.Type]jsonschema.Schema{
	reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[json.Number]():     {Type: "number"},
	reflect.TypeFor[big.Int]():         {Type: "integer"},
}

const base64Pattern = `^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// isOpaque reports whether a struct reads JSON by itself, and has no field to tell what it reads.
func isOpaque(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) && len(fieldsOf(t, nil)) == 0
}

func (m *maker) describe(t reflect.Type) (*jsonschema.Schema, error) {
	if s, ok := known[t]; ok {
		return &s, nil
	}
	switch kind := t.Kind(); {
	case readsText(t):
		return &jsonschema.Schema{Type: "string"}, nil
	case kind == reflect.Struct && isOpaque(t):
		return &jsonschema.Schema{}, nil
	case kind == reflect.Struct:
		return m.object(t)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && t.Elem().PkgPath() == "":
		return &jsonschema.Schema{Type: "string", Pattern: base64Pattern}, nil
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return m.container(t)
	case kind == reflect.Interface && t.NumMethod() > 0:
		return nil, errors.Errorf("JSON cannot be read into the interface %v", t)
	case kind == reflect.Float32:
		return &jsonschema.Schema{Type: "number", Minimum: new(-math.MaxFloat32), Maximum: new(math.MaxFloat32)}, nil
	}
	s, err := jsonschema.ForType(t, nil)
	if err != nil {
		return nil, errors.Errorf("JSON cannot be read into %v", t)
	}
	return s, nil
}

func (m *maker) container(t reflect.Type) (*jsonschema.Schema, error) {
	item, err := m.schema(t.Elem())
	if err != nil {
		return nil, err
	}
	switch t.Kind() {
	case reflect.Slice: // An empty list says what null would.
		return &jsonschema.Schema{Type: "array", Items: item}, nil
	case reflect.Array:
		return &jsonschema.Schema{Type: "array", Items: item, MinItems: new(t.Len()), MaxItems: new(t.Len())}, nil
	case reflect.Pointer:
		return orNull(item), nil
	}
	s := &jsonschema.Schema{Type: "object", AdditionalProperties: item}
	if t.Key().Kind() == reflect.String || readsText(t.Key()) {
		return s, nil
	}
	if digits, ok := asText[t.Key().Kind()]; ok && t.Key().Kind() <= reflect.Uint64 && t.Key().Kind() != reflect.Bool {
		return &jsonschema.Schema{Type: "object", PatternProperties: map[string]*jsonschema.Schema{digits: item}, AdditionalProperties: nothing()}, nil
	}
	return nil, errors.Errorf("the keys of %v are not strings, nor integers of 64 bits", t)
}

func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Type == "" {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
	}
	s.Type, s.Types = "", []string{s.Type, "null"}
	return s
}

func nothing() *jsonschema.Schema { return &jsonschema.Schema{Not: &jsonschema.Schema{}} }
