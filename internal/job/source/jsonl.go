package source

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"github.com/pkg/errors"
	"github.com/valyala/fastjson"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// jsonLines reads a file with one JSON value on each line: an array, or an object
// with a key for each input, or an object whose numbers make up one input.
type jsonLines struct {
	*text
	keys    [][]string // for each field, the keys that make it up; none if a line is not an object
	absent  []string   // keys that the first row lacks, and that would matter in a later one
	scanner *bufio.Scanner
	line    int
	ahead   []jsonLine // read to find the layout
	parsers fastjson.ParserPool
}

type jsonLine struct {
	number int
	text   []byte
}

func newJSONLines(t *text, inputs []Input, opts Options) (Source, error) {
	if _, err := t.sample(); err != nil {
		return nil, err
	}
	s := &jsonLines{text: t, scanner: bufio.NewScanner(t.r)}
	s.scanner.Buffer(make([]byte, 256<<10), MaxLineBytes)
	first, err := s.firstRow()
	if err != nil {
		return nil, err
	}
	if object, err := first.Object(); err == nil {
		return s, s.bind(object, inputs, opts)
	}
	s.addField(inputs[0], nil, first)
	return s, nil
}

// firstRow finds the row that sets the layout. It looks past a few bad ones, so
// that they can be skipped like any other.
func (s *jsonLines) firstRow() (*fastjson.Value, error) {
	var ahead []jsonLine
	var problem error
	for range 10 {
		line, err := s.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		ahead = append(ahead, jsonLine{line.number, bytes.Clone(line.text)})
		v, err := parseJSON(new(fastjson.Parser), line.text)
		if err == nil {
			s.ahead, s.about.RowBytes = ahead, 4*(bytes.Count(line.text, []byte(","))+1)
			return v, nil
		}
		if last := line.text[len(line.text)-1]; last == '[' || last == '{' || last == ',' {
			return nil, errors.Errorf("line %d: this looks like one JSON document; JSON Lines has one whole row on each line, with no commas between", line.number)
		}
		if problem == nil {
			problem = errors.Wrapf(err, "line %d", line.number)
		}
	}
	if problem == nil {
		problem = ErrNoRows
	}
	return nil, problem
}

func parseJSON(p *fastjson.Parser, line []byte) (*fastjson.Value, error) {
	v, err := p.ParseBytes(line)
	if err != nil {
		return nil, errors.Errorf("the line is not valid JSON: %.60q", line)
	}
	return v, nil
}

func (s *jsonLines) bind(first *fastjson.Object, inputs []Input, opts Options) error {
	var all, arrays []string
	first.Visit(func(key []byte, v *fastjson.Value) {
		switch name := string(key); {
		case name == opts.idName():
			s.about.IDName = name
		case v.Type() == fastjson.TypeArray:
			all, arrays = append(all, name), append(arrays, name)
		default:
			all = append(all, name)
		}
	})
	// In a row of plain numbers, a key such as "x" is a column even if an input has that name.
	columns := len(arrays) == 0 && len(all) > 1 && len(inputs) == 1 && (inputs[0].Row.Shape == nil || len(inputs[0].Row.Shape) > 0)
	for _, in := range inputs {
		if v := first.Get(in.Name); v != nil && opts.Columns == nil && !columns {
			s.addField(in, []string{in.Name}, v)
		} else if v == nil {
			s.absent = append(s.absent, in.Name)
		}
	}
	if s.about.IDName == "" {
		s.absent = append(s.absent, opts.idName())
	}
	if len(s.keys) == 0 {
		keys := opts.Columns
		switch {
		case keys != nil:
		case len(arrays) == 0 && len(all) > 0:
			keys = all
		case len(arrays) == 1:
			keys = arrays
		default:
			return errors.Errorf("none of the first row's keys (%s) is named after an input of the model (%s); choose with --columns", list(all), inputNames(inputs))
		}
		values := make([]*fastjson.Value, len(keys))
		for i, key := range keys {
			if values[i] = first.Get(key); values[i] == nil {
				return errors.Errorf("the first row has no key %q; its keys are %s", key, list(all))
			}
		}
		s.addField(inputs[0], keys, values...)
	}
	used := map[string]bool{}
	for _, key := range slices.Concat(s.keys...) {
		used[key] = true
	}
	if unused := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return used[key] }); len(unused) > 0 && opts.Columns == nil {
		opts.Note("%s: not used: %s", s.path, list(unused))
	}
	return nil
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

// next returns the next line that is not blank, or io.EOF. Its text is borrowed.
func (s *jsonLines) next() (line jsonLine, _ error) {
	if len(s.ahead) > 0 {
		line, s.ahead = s.ahead[0], s.ahead[1:]
		return line, nil
	}
	for s.scanner.Scan() {
		s.line++
		if text := bytes.TrimSpace(s.scanner.Bytes()); len(text) > 0 {
			return jsonLine{s.line, text}, nil
		}
	}
	switch err := s.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return line, errors.Wrapf(errLongLine, "line %d", s.line+1)
	case err != nil:
		return line, errors.WithStack(err)
	}
	return line, io.EOF
}

func (s *jsonLines) Skip(n int) (int, error) {
	for i := range n {
		if _, err := s.next(); err != nil {
			return i, s.unlessEOF(err)
		}
	}
	return n, nil
}

func (s *jsonLines) Read(c *Chunk, n int) error {
	c.Rows = c.Rows[:0]
	for i := range n {
		line, err := s.next()
		if err != nil {
			return s.unlessEOF(err)
		}
		c.Rows, c.raw = append(c.Rows, Row{Place: line.number}), resized(c.raw, i+1)
		c.raw[i] = append(c.raw[i][:0], line.text...)
	}
	return nil
}
