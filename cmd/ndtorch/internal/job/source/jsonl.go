package source

import (
	"bytes"

	"github.com/valyala/fastjson"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// jsonLines reads a file with one JSON value on each line: an array, or an object
// with a key for each input, or an object whose numbers make up one input.
type jsonLines struct {
	jsonFile
	keys [][]string // for each field, the keys that make it up; none if a line is not an object
}

func newJSONLines(t *text, inputs []Input, opts Options) (Source, error) {
	s := &jsonLines{jsonFile: jsonFile{text: t}}
	depth := tensor.MaxRank
	if shape := inputs[0].Row.Shape; shape != nil {
		depth = max(len(shape), 1)
	}
	return s, s.start(false, depth, func(first *fastjson.Value) error {
		if first.Type() == fastjson.TypeObject {
			return s.bind(first, inputs, opts)
		}
		s.addField(inputs[0], nil, first)
		return nil
	})
}

func (s *jsonLines) bind(first *fastjson.Value, inputs []Input, opts Options) error {
	row := keyed{name: s.name, holder: "the first row", noun: "key", has: func(key string) bool { return first.Exists(key) }}
	first.GetObject().Visit(func(key []byte, v *fastjson.Value) {
		switch name := string(key); {
		case name == opts.idName():
			s.takeID(first, name)
		case v.Type() == fastjson.TypeArray:
			row.all, row.arrays = append(row.all, name), append(row.arrays, name)
		default:
			row.all = append(row.all, name)
		}
	})
	for _, in := range inputs {
		if !row.has(in.Name) {
			s.absent = append(s.absent, in.Name)
		}
	}
	if s.about.IDName == "" {
		s.absent = append(s.absent, opts.idName())
	}
	bound, err := row.bind(inputs, opts)
	for _, b := range bound {
		values := make([]*fastjson.Value, len(b.keys))
		for i, key := range b.keys {
			values[i] = first.Get(key)
		}
		s.addField(b.input, b.keys, values...)
	}
	return err
}

func (s *jsonLines) addField(in Input, keys []string, first ...*fastjson.Value) {
	s.keys, s.about.Fields = append(s.keys, keys), append(s.about.Fields, Field{in, in.parsedAs(naturalType(first))})
}

// naturalType returns the type that torch.tensor would give these values.
func naturalType(values []*fastjson.Value) tensor.DType {
	var text []byte
	for _, v := range values {
		text = v.MarshalTo(text)
	}
	switch {
	case bytes.ContainsAny(text, "0123456789") && len(bytes.Trim(text, "0123456789-,[]")) == 0:
		return tensor.Int64
	case bytes.ContainsAny(text, "tf") && len(bytes.Trim(text, "truefals,[]")) == 0:
		return tensor.Bool
	}
	return tensor.Float32
}
