package source

import (
	"slices"

	"github.com/pkg/errors"
)

// textTable reads texts from the columns of a CSV file.
type textTable struct {
	*text
	layout
}

// noSeparator is that of a table of one column, whose texts may hold any of the others.
const noSeparator = '\x1f'

func newTextTable(t *text, columns []TextColumn, opts Options) (Source, error) {
	sample, err := t.sample(2, firstEndsInReturn)
	if err != nil {
		return nil, err
	}
	s := &textTable{text: t}
	s.quotes = opts.Quotes
	var records [][]string
	if opts.Header != "no" {
		records = s.findHeader(sample, columns[0].Name, opts)
	}
	found := records != nil
	if !found {
		if records = s.findSeparator(sample, "\t;|,", opts); s.width <= 1 {
			s.separator, s.width = noSeparator, 1
			records = s.sampleRecords(sample)
		}
		if len(records) == 0 {
			return nil, ErrNoRows
		} else if opts.Header != "no" {
			s.findTitles(records)
		}
	}
	if _, err := s.takeNames(sample, records[s.titles:], opts.Header != "no"); err != nil && found {
		return nil, err
	}
	for _, c := range columns {
		i := indexOf(s.names, c.Name)
		if i < 0 && !found && opts.Header == "" {
			c.Advice += "; if it has no header, add --header no, and count the columns from 1"
		}
		if i < 0 {
			return nil, c.missing(s.names)
		} else if slices.Contains(s.names[i+1:], s.names[i]) {
			return nil, errors.Errorf("two of its columns are named %q; rename one", s.names[i])
		}
		s.columns = append(s.columns, i)
	}
	s.findID(s.width > 1 && s.names[0] == "", opts)
	s.needed, t.chunkSize = s.width, chunkTextBytes
	s.literal = max(s.width, len(records[s.titles]))
	s.habit = s.habitIn(sample)
	return s, t.readTable(&s.layout, opts)
}

// findHeader looks for the separator with which an early record names the column, and returns the
// sample's records, or nil. Unlike counting separators, this is not misled by those within the texts.
func (l *layout) findHeader(sample []byte, name string, opts Options) (found [][]string) {
	const mostTitles = 10
	foundID := false
	for _, separator := range string(noSeparator) + ",\t;|" {
		d := dialect{separator: separator, padded: true, quotes: opts.Quotes}
		records, widest := d.sampleRecords(sample), 0
		for i, record := range records[:min(len(records), mostTitles+1)] {
			width, hasID := filled(record), indexOf(record, opts.idName()) >= 0
			// Otherwise it may be a row of data that has the column's name for a value.
			likely := hasID || width > widest || width == 1 && widest == 1
			if likely && indexOf(record, name) >= 0 && (found == nil || hasID && !foundID || hasID == foundID && i < l.titles) {
				found, foundID = records, hasID
				l.dialect, l.titles, l.width = d, i, width
			}
			widest = max(widest, width)
		}
	}
	if found != nil { // A text keeps its spaces, unless the header shows that they are padding.
		plain := dialect{separator: l.separator, quotes: opts.Quotes}.sampleRecords(sample)
		l.padded = len(plain) <= l.titles || !slices.Equal(plain[l.titles], found[l.titles])
	}
	return found
}

func (s *textTable) Decode(c *Chunk) {
	c.prepareTexts(len(s.columns))
	for i, r := range c.records {
		if row := &c.Rows[i]; row.Err == nil {
			row.Err = s.decode(c, i, r.cells)
		}
	}
}

func (s *textTable) decode(c *Chunk, i int, record []string) error {
	if err := s.checkRecord(&c.Rows[i], record); err != nil && filled(record) > s.width {
		return errors.Errorf("%v; a text that holds a %q must be in quotes", err, s.separator)
	} else if err != nil {
		return err
	}
	if s.width > 1 && slices.Equal(record[:s.width], s.names) && s.preamble > s.titles {
		return errRepeatedHeader
	}
	for k, column := range s.columns {
		c.Texts[k][i] = record[column]
	}
	return nil
}
