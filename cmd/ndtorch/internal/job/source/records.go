package source

import (
	"bufio"
	"encoding/csv"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// dialect is how a table's records are written.
type dialect struct {
	separator rune
	padded    bool // Spaces may follow a separator.
	// literal is the number of cells with which a line may have quotes that are only text, or 0.
	literal int
}

// lineFeeder gives a csv.Reader no more than it asks for, so that the text of its record is known.
type lineFeeder struct {
	r      *bufio.Reader
	record []byte
	unread int // at the end of record
	err    error
}

func (f *lineFeeder) Read(b []byte) (int, error) {
	if f.unread == 0 {
		if f.err != nil {
			return 0, f.err
		}
		line, err := f.r.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			f.err = err
		}
		if f.record, f.unread = append(f.record, line...), len(line); len(f.record) > MaxRowBytes {
			f.err = errLongRow
		}
	}
	n := copy(b, f.record[len(f.record)-f.unread:])
	f.unread -= n
	return n, nil
}

// records returns what gives each record that is not blank, and then io.EOF.
func (d dialect) records(r *bufio.Reader) func() (record, error) {
	lines := &lineFeeder{r: r}
	c := d.reader(lines)
	return func() (next record, err error) {
		for next.Err == nil && filled(next.cells) == 0 {
			lines.record = lines.record[:0]
			next.cells, err = c.Read()
			var syntax *csv.ParseError
			if errors.As(err, &syntax) {
				next.Row = Row{Place: syntax.StartLine, Err: syntax.Err}
			} else if len(next.cells) > 0 {
				next.Place, _ = c.FieldPos(0)
			}
			switch {
			case syntax != nil && lines.err != nil && !errors.Is(lines.err, io.EOF):
				err = lines.err
			case syntax != nil && syntax.Line != syntax.StartLine: // to skip this would drop the rows that it ran over
				err = errors.Errorf("line %d: a quote is not closed; quote the cell whole, and double each quote within it", next.Place)
			case syntax != nil:
				if err = nil; d.literal > 0 {
					next.cells, next.Err = d.splitLiterally(string(lines.record), next.Err)
				}
			}
			if errors.Is(err, errLongRow) {
				return next, errors.Wrapf(err, "line %d", next.Place)
			} else if err != nil {
				return next, err
			}
		}
		return next, nil
	}
}

func (d dialect) reader(r io.Reader) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord = d.separator, -1
	c.TrimLeadingSpace = d.padded && d.separator != '\t' // which it would take for a space
	return c
}

// splitLiterally reads a line whose writer did not escape quotes. That is usual with tabs. With another
// separator, a cell that starts with a quote was meant to be quoted, and cannot be trusted.
func (d dialect) splitLiterally(line string, why error) ([]string, error) {
	cells := strings.Split(strings.Trim(line, "\r\n"), string(d.separator))
	quoted := slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(strings.TrimSpace(cell), `"`) })
	if len(cells) != d.literal || quoted && d.separator != '\t' {
		return nil, errors.Errorf("%v; quote the cell whole, and double each quote within it", why)
	}
	return cells, nil
}

// filled returns a record's length without its trailing empty cells.
func filled(record []string) int {
	n := len(record)
	for n > 0 && strings.TrimSpace(record[n-1]) == "" {
		n--
	}
	return n
}

// readTable makes each record below a layout's preamble a row.
func (t *text) readTable(l *layout, opts Options) error {
	t.next, t.about.IDName = l.records(t.r), l.idName
	for i := range l.preamble {
		r, err := t.next()
		if err != nil {
			return err
		}
		if i < l.titles {
			opts.Note("%s: taken for a title, and left out", t.Locate(r.Row))
		}
	}
	return nil
}

// checkRecord refuses a record whose cells may have shifted, and gives a row its id.
func (l *layout) checkRecord(row *Row, record []string) error {
	if n := filled(record); n > l.width || len(record) < l.needed {
		return errors.Errorf("the row has %d columns, and the table has %d", n, l.width)
	}
	if l.id >= 0 {
		row.ID.Text = strings.TrimSpace(record[l.id])
	}
	return nil
}
