package source

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// dialect is how a table's records are written.
type dialect struct {
	separator rune
	padded    bool   // Spaces may follow a separator.
	quotes    string // as in Options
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

// recordReader reads a table's records, and refuses those that may have run over other rows.
type recordReader struct {
	*layout
	lines *lineFeeder
	read  cellReader
}

// next returns any record but an empty line, or io.EOF.
func (r *recordReader) next() (next record, err error) {
	r.lines.record = r.lines.record[:0]
	next.cells, next.Place, err = r.read()
	if err == nil {
		return next, r.checkQuotes(next, r.lines.record)
	}
	var syntax *csv.ParseError
	switch {
	case !errors.As(err, &syntax):
	case r.lines.err != nil && !errors.Is(r.lines.err, io.EOF):
		err = r.lines.err
	case syntax.Line != syntax.StartLine: // to skip this would drop the rows that it ran over
		err = errors.Errorf("line %d: a quote is not closed; quote the cell whole, and double each quote within it; if quotes are only text here, pass --quotes no", next.Place)
	case r.literal > 0:
		next.cells, next.Err = r.splitLiterally(string(r.text()), syntax.Err)
		return next, nil
	default:
		next.Err = syntax.Err
		return next, nil
	}
	if errors.Is(err, errLongRow) {
		err = errors.Wrapf(err, "line %d", next.Place)
	}
	return next, err
}

// text returns the last record as the file has it.
func (r *recordReader) text() []byte { return bytes.Trim(r.lines.record, "\r\n") }

func (r record) blank() bool { return r.Err == nil && filled(r.cells) == 0 }

// A cellReader returns the next record's cells, and its first line. It passes over empty lines.
type cellReader func() (cells []string, line int, _ error)

func (d dialect) reader(r io.Reader) cellReader {
	if d.quotes == "no" {
		return d.plainReader(bufio.NewReader(r))
	}
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = d.separator, -1, d.trimsSpaces()
	return func() (cells []string, line int, err error) {
		cells, err = c.Read()
		if len(cells) > 0 {
			line, _ = c.FieldPos(0)
		} else if syntax := new(csv.ParseError); errors.As(err, &syntax) {
			line = syntax.StartLine
		}
		return cells, line, err
	}
}

// trimsSpaces is false for tabs, which would be taken for spaces themselves.
func (d dialect) trimsSpaces() bool { return d.padded && d.separator != '\t' }

// plainReader reads a table whose quotes are only text.
func (d dialect) plainReader(r *bufio.Reader) cellReader {
	number := 0
	return func() ([]string, int, error) {
		for {
			line, err := r.ReadString('\n')
			line, number = strings.TrimRight(line, "\r\n"), number+1
			switch {
			case line != "" && (err == nil || errors.Is(err, io.EOF)):
				return d.split(line), number, nil
			case err != nil:
				return nil, number, err
			}
		}
	}
}

func (d dialect) split(line string) []string {
	if d.separator == ' ' {
		return strings.Fields(line)
	}
	cells := strings.Split(line, string(d.separator))
	for i := 0; i < len(cells) && d.trimsSpaces(); i++ {
		cells[i] = strings.TrimLeft(cells[i], " \t")
	}
	return cells
}

// splitLiterally reads a line whose writer did not escape quotes. That is usual with tabs. With another
// separator, a cell that starts with a quote was meant to be quoted, and cannot be trusted.
func (d dialect) splitLiterally(line string, why error) ([]string, error) {
	cells := strings.Split(line, string(d.separator))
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
	lines := &lineFeeder{r: t.r}
	records := &recordReader{l, lines, l.reader(lines)}
	for i := 0; i < l.preamble; {
		r, err := records.next()
		if err != nil {
			return err
		} else if r.blank() {
			continue
		}
		if i < l.titles {
			opts.Note("%s: taken for a title, and left out", t.Locate(r.Row))
		}
		i++
	}
	t.about.IDName = l.idName
	t.next = func() (record, error) {
		for {
			r, err := records.next()
			if err != nil || !r.blank() {
				return r, err
			} else if bytes.ContainsRune(records.text(), '"') { // A spreadsheet's blank row has no quotes.
				t.about.Recounted = true
				return r, nil
			}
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
