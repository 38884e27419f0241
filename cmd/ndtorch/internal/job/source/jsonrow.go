package source

import (
	"bytes"
	"slices"
	"unicode"

	"github.com/pkg/errors"
	"github.com/valyala/fastjson"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func (s *jsonLines) Decode(c *Chunk) {
	c.prepare(len(s.keys))
	s.decodeEach(c, s.keys[0] != nil, func(i int, row *fastjson.Value) error { return s.decode(c, i, row) })
}

func (s *jsonLines) decode(c *Chunk, i int, row *fastjson.Value) error {
	for f, field := range s.about.Fields {
		n := numbers{dtype: field.DType, data: c.arena}
		shape, err := n.readField(row, s.keys[f])
		switch {
		case err != nil && field.Input.Row.DType == 0 && n.misfit:
			err = errors.Errorf("%v, the type of the first row; name another with --dtype", err)
		case err == nil:
			shape, err = field.Input.fit(shape)
		}
		if err != nil {
			return err
		}
		c.Values[f][i], c.arena = field.value(shape, n.data[len(c.arena):]), n.data
	}
	return nil
}

// numbers appends the numbers in JSON values to an array's bytes.
type numbers struct {
	dtype  tensor.DType
	data   []byte
	text   []byte
	misfit bool // the error is a number that dtype cannot hold
}

func (n *numbers) readField(row *fastjson.Value, keys []string) (shape []int, err error) {
	if keys == nil {
		shape = shapeOf(row)
		return shape, n.read(row, shape)
	}
	for _, key := range keys {
		v := row.Get(key)
		if v == nil {
			return nil, errors.Errorf("key %q is missing", key)
		}
		if len(keys) == 1 {
			shape = shapeOf(v)
		}
		if err := n.read(v, shape); err != nil {
			return nil, errors.Wrapf(err, "key %q", key)
		}
	}
	if len(keys) > 1 {
		shape = []int{len(keys)}
	}
	return shape, nil
}

// shapeOf follows the first element of each nested array.
func shapeOf(v *fastjson.Value) (shape []int) {
	for v.Type() == fastjson.TypeArray && len(shape) < tensor.MaxRank-1 {
		items := v.GetArray()
		if shape = append(shape, len(items)); len(items) == 0 {
			break
		}
		v = items[0]
	}
	return slices.Clip(shape)
}

func (n *numbers) read(v *fastjson.Value, shape []int) (err error) {
	switch kind := v.Type(); {
	case (kind == fastjson.TypeArray) != (len(shape) > 0) || len(shape) > 0 && len(v.GetArray()) != shape[0]:
		return errors.New("its arrays differ in length or depth")
	case kind == fastjson.TypeArray:
		for _, item := range v.GetArray() {
			if err := n.read(item, shape[1:]); err != nil {
				return err
			}
		}
		return nil
	case kind == fastjson.TypeString: // as a table converted to JSON has its numbers
		n.text = append(n.text[:0], v.GetStringBytes()...)
	default:
		n.text = v.MarshalTo(n.text[:0])
	}
	if n.data, err = element.Parse(n.data, n.dtype, string(n.text)); err != nil {
		n.misfit = v.Type() == fastjson.TypeNumber
		if v.Type() == fastjson.TypeString && bytes.ContainsFunc(n.text, unicode.IsLetter) && !isNumber(string(n.text)) {
			err = errors.Wrapf(errText, "%.40q", n.text)
		}
	}
	return err
}
