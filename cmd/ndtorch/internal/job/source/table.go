package source

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// table reads a CSV file, whose columns make up one input.
type table struct {
	*text
	layout
	shape []int
}

var errRepeatedHeader = errors.New("the header is repeated here")

func newTable(t *text, in Input, opts Options) (Source, error) {
	sample, err := t.sample(2, firstEndsInReturn)
	if err != nil {
		return nil, err
	}
	s := &table{text: t}
	if s.layout, err = findLayout(sample, opts); err != nil {
		return nil, err
	}
	s.shape, err = in.fold(len(s.columns))
	// Rows that are skipped may be followed by numbers.
	if s.wordy >= 0 && (err != nil || !opts.SkipBadRows) {
		return nil, errors.Errorf("column %.40q: %v; to use only other columns, %s", s.names[s.wordy], errText, chooseColumns)
	} else if err != nil {
		return nil, errors.Errorf("%v; its columns are %s; %s", err, list(s.columnNames()), chooseColumns)
	}
	field := Field{in, in.parsedAs(tensor.Float32)}
	s.about.Fields, s.about.RowBytes = []Field{field}, len(s.columns)*field.DType.Size()
	return s, t.readTable(&s.layout, opts)
}

func (s *table) Decode(c *Chunk) {
	c.prepare(1)
	for i, r := range c.records {
		if row := &c.Rows[i]; row.Err == nil {
			start := len(c.arena)
			row.Err = s.decode(c, row, r.cells)
			c.Values[0][i] = s.about.Fields[0].value(s.shape, c.arena[start:])
		}
	}
}

func (s *table) decode(c *Chunk, row *Row, record []string) (err error) {
	if err := s.checkRecord(row, record); err != nil {
		return err
	}
	for _, column := range s.columns {
		cell := strings.TrimSpace(record[column])
		if s.decimalComma {
			if strings.Contains(cell, ".") {
				return errors.Errorf("column %q: %.40q has a point, in a table of decimal commas; remove any thousands separators", s.names[column], cell)
			}
			cell = strings.Replace(cell, ",", ".", 1)
		}
		if c.arena, err = element.Parse(c.arena, s.about.Fields[0].DType, cell); err != nil {
			return s.explain(err, record, column)
		}
	}
	return nil
}

func (s *table) explain(err error, record []string, column int) error {
	name := s.names[column]
	switch cell := strings.TrimSpace(record[column]); {
	case cell == name:
		return errRepeatedHeader
	case !s.decimalComma && withComma.MatchString(cell):
		return errors.Errorf("column %q: %.40q is ambiguous; pass --decimal comma if that is what it is, or else remove the thousands separators", name, cell)
	case s.preamble == s.titles && !slices.ContainsFunc(record, isNumber):
		return errors.Wrapf(err, "column %q (a header must be the first row)", name)
	}
	return errors.Wrapf(err, "column %q", name)
}
