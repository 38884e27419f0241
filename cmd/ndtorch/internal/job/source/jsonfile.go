package source

import (
	"bytes"
	"cmp"
	"io"

	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/pkg/errors"
	"github.com/valyala/fastjson"
)

// jsonFile is what the sources of JSON share. The rows are its lines, or the elements of its one array.
type jsonFile struct {
	*text
	absent  []string // keys that the first row lacks, and that would matter in a later one
	parsers fastjson.ParserPool
}

// start gives bind the row that sets the layout. It looks past a few that are not JSON, and if it is
// patient past those that bind refuses, so that they can be skipped like any other.
// A line that is an array at most so deep may be a row.
func (s *jsonFile) start(patient bool, depth int, bind func(first *fastjson.Value) error) error {
	sample, err := s.sample(1, firstEndsInReturn)
	if err != nil {
		return err
	}
	if isOneArray(sample, depth) {
		s.readElements()
	} else {
		s.readLines(false)
	}
	var problem error
	var seen []record
	next := s.next
	s.next = func() (r record, _ error) {
		if len(seen) == 0 {
			return next()
		}
		r, seen = seen[0], seen[1:]
		return r, nil
	}
	for range 10 {
		r, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		r.line = bytes.Clone(bytes.TrimSpace(r.line))
		seen, s.about.RowBytes = append(seen, r), 4*(bytes.Count(r.line, []byte(","))+1)
		v, err := parseJSON(new(fastjson.Parser), r.line)
		switch last := r.line[len(r.line)-1]; {
		case err == nil:
			err = bind(v)
			if err != nil && !patient && problem != nil { // That may be the cause.
				return errors.Errorf("%v; line %d: %v", problem, r.Place, err)
			} else if err == nil || !patient {
				return err
			}
		case last == '[' || last == '{' || last == ',':
			return errors.Errorf("line %d: this is neither JSON Lines, which has one whole row on each line with no commas between, nor one array of rows", r.Place)
		case s.name == standardName:
			err = errors.Wrapf(err, "line %d (--input-format names other formats)", r.Place)
		default:
			err = errors.Wrapf(err, "line %d", r.Place)
		}
		problem = cmp.Or(problem, err)
	}
	return cmp.Or(problem, ErrNoRows)
}

func parseJSON(p *fastjson.Parser, line []byte) (*fastjson.Value, error) {
	line = bytes.TrimSpace(line)
	v, err := p.ParseBytes(line)
	if err != nil {
		return nil, errors.Errorf("the line is not valid JSON: %.60q", line)
	}
	return v, nil
}

// takeID makes a key of the first row the id.
func (s *jsonFile) takeID(first *fastjson.Value, key string) {
	s.about.IDName = key
	if id := first.Get(key); id.Type() == fastjson.TypeNumber {
		if _, err := id.Int64(); err == nil {
			s.about.IDType = tensor.Int64
		}
	}
}

// decodeEach parses each line, takes its id, and leaves the rest to decode.
func (s *jsonFile) decodeEach(c *Chunk, objects bool, decode func(i int, row *fastjson.Value) error) {
	p := s.parsers.Get()
	defer s.parsers.Put(p)
	for i, r := range c.records {
		v, err := parseJSON(p, r.line)
		if err == nil {
			c.Rows[i].ID, err = s.id(v, objects)
		}
		if err == nil {
			err = decode(i, v)
		}
		c.Rows[i].Err = err
	}
}

// id also checks that a row is like the first.
func (s *jsonFile) id(row *fastjson.Value, objects bool) (ID, error) {
	if (row.Type() == fastjson.TypeObject) != objects {
		return ID{}, errors.Errorf("the row is a JSON %s, unlike the first", row.Type())
	}
	for _, key := range s.absent {
		if row.Exists(key) {
			return ID{}, errors.Errorf("the row has the key %q, which the first row lacks", key)
		}
	}
	if s.about.IDName == "" {
		return ID{}, nil
	}
	switch id := row.Get(s.about.IDName); {
	case id != nil && id.Type() == fastjson.TypeString:
		return ID{Text: string(id.GetStringBytes())}, nil
	case id != nil && id.Type() == fastjson.TypeNumber:
		return ID{id.String(), true}, nil
	}
	return ID{}, errors.Errorf("key %q is missing, or is not a string or a number", s.about.IDName)
}
