package source

import (
	"strconv"

	"github.com/pkg/errors"
	"github.com/valyala/fastjson"
)

// jsonTexts reads texts from JSON Lines: objects with a key for each column, or else strings.
type jsonTexts struct {
	jsonFile
	keys []string // none if the lines are strings
}

func newJSONTexts(t *text, columns []TextColumn, opts Options) (Source, error) {
	s := &jsonTexts{jsonFile: jsonFile{text: t}}
	t.chunkSize = chunkTextBytes
	// Spark leaves out the keys of nulls, so a first row that lacks one may only be a bad row.
	return s, s.start(opts.SkipBadRows, 0, func(first *fastjson.Value) error {
		object, err := first.Object()
		if err != nil && first.Type() == fastjson.TypeString && len(columns) == 1 {
			return nil
		} else if err != nil {
			return errors.Errorf("the row is a JSON %s; write each row as an object, as in {%q: \"...\"}", first.Type(), columns[0].Name)
		}
		var names, keys []string
		object.Visit(func(key []byte, _ *fastjson.Value) { names = append(names, string(key)) })
		for _, c := range columns {
			i := indexOf(names, c.Name)
			if i < 0 {
				return c.missing(names)
			}
			keys = append(keys, names[i])
		}
		if i := indexOf(names, opts.idName()); i >= 0 {
			s.takeID(first, names[i])
		} else {
			s.absent = []string{opts.idName()}
		}
		s.keys = keys
		return nil
	})
}

func (s *jsonTexts) Decode(c *Chunk) {
	c.prepareTexts(max(len(s.keys), 1))
	s.decodeEach(c, s.keys != nil, func(i int, row *fastjson.Value) error {
		for k := range c.Texts {
			v, what := row, "the row"
			if s.keys != nil {
				v, what = row.Get(s.keys[k]), "key "+strconv.Quote(s.keys[k])
			}
			if v == nil {
				return errors.Errorf("%s is missing", what)
			} else if v.Type() != fastjson.TypeString {
				return errors.Errorf("%s is a JSON %s, not a string", what, v.Type())
			}
			c.Texts[k][i] = string(v.GetStringBytes())
		}
		return nil
	})
}
