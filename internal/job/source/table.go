package source

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// table reads a CSV file, whose columns make up one input.
type table struct {
	*text
	layout
	shape   []int
	limited *io.LimitedReader
	csv     *csv.Reader
}

func newTable(t *text, in Input, opts Options) (Source, error) {
	sample, err := t.sample()
	if err != nil {
		return nil, err
	}
	s := &table{text: t, limited: &io.LimitedReader{R: t.r}}
	if s.layout, err = findLayout(sample, opts); err != nil {
		return nil, err
	}
	if s.shape, err = in.fold(len(s.columns)); err != nil {
		return nil, errors.Errorf("%v; its columns are %s; set an id aside with --id-column, or choose with --columns", err, list(s.columnNames()))
	}
	s.csv = newCSVReader(s.limited, s.separator)
	for i := range s.preamble {
		_, row, err := s.next()
		if err != nil {
			return nil, err
		}
		if i < s.titles {
			opts.Note("%s: taken for a title, and left out", s.Locate(row))
		}
	}
	field := Field{in, in.parsedAs(tensor.Float32)}
	s.about.Fields, s.about.RowBytes, s.about.IDName = []Field{field}, len(s.columns)*field.DType.Size(), s.idName
	return s, nil
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord = separator, -1
	c.TrimLeadingSpace = separator != '\t' // which it would take for a space
	return c
}

// next returns the next record that is not blank, or io.EOF.
func (s *table) next() ([]string, Row, error) {
	for {
		s.limited.N = MaxLineBytes
		record, err := s.csv.Read()
		var row Row
		var syntax *csv.ParseError
		switch {
		case errors.As(err, &syntax):
			row = Row{Place: syntax.StartLine, Err: syntax.Err}
		case err != nil:
			return nil, row, err
		default:
			row.Place, _ = s.csv.FieldPos(0)
		}
		switch {
		case syntax != nil && syntax.Line != syntax.StartLine: // to skip this would drop the rows that it ran over
			return nil, row, errors.Errorf("line %d: a quote is not closed", row.Place)
		case s.limited.N == 0:
			return nil, row, errors.Wrapf(errLongLine, "line %d", row.Place)
		case syntax != nil || filled(record) > 0:
			return record, row, nil
		}
	}
}

// filled returns a record's length without its trailing empty cells.
func filled(record []string) int {
	n := len(record)
	for n > 0 && strings.TrimSpace(record[n-1]) == "" {
		n--
	}
	return n
}

func (s *table) Skip(n int) (int, error) {
	s.csv.ReuseRecord = true
	defer func() { s.csv.ReuseRecord = false }()
	for i := range n {
		if _, _, err := s.next(); err != nil {
			return i, s.unlessEOF(err)
		}
	}
	return n, nil
}

func (s *table) Read(c *Chunk, n int) error {
	c.Rows, c.records = c.Rows[:0], c.records[:0]
	for range n {
		record, row, err := s.next()
		if err != nil {
			return s.unlessEOF(err)
		}
		c.Rows, c.records = append(c.Rows, row), append(c.records, record)
	}
	return nil
}

func (t *text) unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.Wrap(err, t.path)
}

func (s *table) Decode(c *Chunk) {
	c.prepare(1)
	for i, record := range c.records {
		if row := &c.Rows[i]; row.Err == nil {
			start := len(c.arena)
			row.Err = s.decode(c, row, record)
			c.Values[0][i] = s.about.Fields[0].value(s.shape, c.arena[start:])
		}
	}
}

func (s *table) decode(c *Chunk, row *Row, record []string) (err error) {
	if n := filled(record); n > s.width || len(record) < s.needed {
		return errors.Errorf("the row has %d columns, and the table has %d", n, s.width)
	}
	if s.id >= 0 {
		row.ID.Text = strings.TrimSpace(record[s.id])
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
		return errors.New("the header is repeated here")
	case !s.decimalComma && withComma.MatchString(cell):
		return errors.Errorf("column %q: %.40q is ambiguous; pass --decimal comma if that is what it is, or else remove the thousands separators", name, cell)
	case s.preamble == s.titles && !slices.ContainsFunc(record, isNumber):
		return errors.Wrapf(err, "column %q (a header must be the first row)", name)
	}
	return errors.Wrapf(err, "column %q", name)
}
