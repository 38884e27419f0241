package source

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"
)

// A writer that does not escape quotes may start a text with one, and end a later row's text with another.
// That is also how a cell with line breaks is written. The two are told apart by what the lines look like.

// checkQuotes refuses a record, given with its text, if the lines of one of its cells could as well be rows.
func (l *layout) checkQuotes(r record, text []byte) error {
	if l.quotes != "" || bytes.IndexByte(text, '\n') < 0 {
		return nil
	}
	for column, cell := range r.cells {
		if l.mayHoldRows(cell, len(r.cells)) && l.couldBeRows(r.cells[:column], strings.Split(cell, "\n"), r.cells[column+1:]) {
			return errors.Errorf("lines %d to %d are ambiguous: they are one row with line breaks in a quoted cell, or several rows with stray quotes; "+
				"pass --quotes yes if quotes enclose cells in this file, or --quotes no if they are only text", r.Place, r.Place+bytes.Count(text, []byte("\n")))
		}
	}
	return nil
}

// mayHoldRows is a quick test that spares most texts the closer look. It is given a record's number of cells.
func (l *layout) mayHoldRows(cell string, cells int) bool {
	if !strings.Contains(cell, "\n") {
		return false
	} else if cells == 1 || cells != max(l.width, l.literal) {
		return true
	}
	for start, i := 0, 0; i < len(cell); i++ {
		switch {
		case cell[i] == '\n':
			start = i + 1
		case rune(cell[i]) != l.separator:
		case l.isPunctuation(cell[start:i], cell[i+1:]):
			start = i + 1
		default:
			return true
		}
	}
	return false
}

// couldBeRows is given a cell's lines, and the cells on either side of it.
func (l *layout) couldBeRows(before, lines, after []string) bool {
	last := len(lines) - 1
	if cells := slices.Concat(before, lines[:1], after); len(cells) != max(l.width, l.literal) {
		// The quotes may be in different columns. Even if that makes a bad row, to skip it would drop the others.
		first, final := slices.Concat(before, l.split(lines[0])), slices.Concat(l.split(lines[last]), after)
		bad := len(cells) < l.width || filled(cells) > l.width
		if min(len(first), len(final)) >= l.width && (bad || len(first) == len(final) && someAlike(first[:1], final[:1])) {
			return true
		}
	}
	if len(before)+len(after) == 0 { // Any line could be a row, so only the rest of the file can tell.
		return !l.quotesTexts && filled(lines[1:last]) > 0
	}
	votes := 0 // for each line that is like a row, and against each that has another number of cells
	for i, line := range lines {
		// The first line has the record's own start, and the last its own end.
		start, end := before, after
		switch i {
		case 0:
			start = nil
		case last:
			end = nil
		}
		switch cells := l.cellsOf(line); {
		case len(start)+len(end) == 0 || strings.TrimSpace(line) == "":
		case len(cells) != len(start)+1+len(end):
			votes--
		case someAlike(slices.Concat(start, end), slices.Delete(cells, len(start), len(start)+1)):
			votes++
		}
	}
	return votes > 0
}

// someAlike reports whether any cell could be of the same column as the known one in its place.
func someAlike(known, cells []string) bool {
	for i := range known {
		known, cell := strings.TrimSpace(known[i]), strings.TrimSpace(cells[i])
		if cell == known || cell != "" && (isCode(cell) || !isCode(known)) {
			return true
		}
	}
	return false
}

// isCode is true of a number, a date or an id such as "doc-7".
func isCode(cell string) bool {
	return !strings.Contains(cell, " ") && strings.ContainsFunc(cell, unicode.IsDigit)
}

// isPunctuation is true of a separator between a word and a space, unless the table's cells are padded.
func (l *layout) isPunctuation(before, after string) bool {
	return !l.padded && l.separator != '\t' && strings.HasPrefix(after, " ") && strings.TrimSpace(before) != "" && !isCode(before)
}

// cellsOf splits a line, but not at punctuation.
func (l *layout) cellsOf(line string) (cells []string) {
	all := l.split(line)
	if len(all) > 1 && isCode(all[0]) && len(all) <= l.width { // Prose seldom starts so.
		return all
	}
	for _, cell := range all {
		last := len(cells) - 1
		if last >= 0 && l.isPunctuation(cells[last], cell) {
			cells[last] += string(l.separator) + cell
		} else {
			cells = append(cells, cell)
		}
	}
	return cells
}

var quotedOrEscaped = regexp.MustCompile(`(?m)^".*"\r?$|""`)

// showsQuoting reports whether a table of one column has quotes that enclose a line or are doubled, and no stray one.
func (d dialect) showsQuoting(sample []byte) bool {
	if !bytes.ContainsRune(sample, '"') {
		return false
	}
	rest := bytes.NewReader(sample)
	for read := d.reader(rest); ; {
		_, _, err := read()
		if errors.Is(err, io.EOF) || err != nil && rest.Len() == 0 && len(sample) > sampleBytes/2 { // The sample may end within a cell.
			return quotedOrEscaped.Match(sample)
		} else if err != nil {
			return false
		}
	}
}
