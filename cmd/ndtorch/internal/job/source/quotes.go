package source

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"
)

// A writer that does not escape quotes may start a text with one, and end a later row's text with another.
// That is also how a cell with line breaks is written. The two are told apart by the writer's habit, and by
// what the lines look like.

// checkQuotes refuses a record, given with its text, if the lines of one of its cells could as well be rows.
func (l *layout) checkQuotes(r record, text []byte) error {
	breaks := bytes.Count(bytes.Trim(text, "\r\n"), []byte("\n"))
	if l.quotes != "" || breaks == 0 {
		return nil
	}
	if len(r.cells) == max(l.width, l.literal) && (l.habit == quotesAll || isOneRecord(text)) {
		return nil
	}
	for column, cell := range r.cells {
		if l.mayHoldRows(cell, len(r.cells)) && l.couldBeRows(r.cells[:column], strings.Split(cell, "\n"), r.cells[column+1:]) {
			return errors.Errorf("lines %d to %d are ambiguous: they are one row with line breaks in a quoted cell, or several rows with stray quotes; "+
				"pass --quotes yes if quotes enclose cells in this file, or --quotes no if they are only text", r.Place, r.Place+breaks)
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
		if min(len(first), len(final)) >= l.width && (bad || len(first) == len(final) && l.someAlike(first[:1], final[:1])) {
			return true
		}
	}
	if len(before)+len(after) == 0 { // Any line could be a row, so only the rest of the file can tell.
		return l.habit == unknownHabit && filled(lines[1:last]) > 0
	}
	votes := 0 // for each line that is like a row, and against each that cannot be one
	for i, line := range lines {
		// The first line has the record's own start, and the last its own end.
		start, end := before, after
		switch i {
		case 0:
			start = nil
		case last:
			end = nil
		}
		// A line that is too short is text, unless it could be a damaged row among a careless writer's others.
		short := strings.TrimSpace(line) != "" && len(l.split(line)) <= len(start)+len(end)
		if short && (i == 0 || i == last || l.habit != unknownHabit) {
			return false
		}
		votes += l.vote(start, line, end)
	}
	return votes > 0
}

// vote compares a line with a row that has these cells before and after its text.
func (l *layout) vote(start []string, line string, end []string) int {
	known, cells := slices.Concat(start, end), l.cellsOf(line)
	if len(known) == 0 || strings.TrimSpace(line) == "" {
		return 0
	} else if len(cells) <= len(known) {
		return -1
	}
	others := slices.Concat(cells[:len(start)], cells[len(cells)-len(end):])
	switch {
	case len(cells) > len(known)+1 && !slices.ContainsFunc(others, isCode):
		return -1
	case len(cells) > len(known)+1: // A writer that leaves quotes as they are does the same with separators.
		return 0
	case len(end) == 0 && l.endsClause(line) || !l.someAlike(known, others):
		return 0
	}
	return 1
}

// endsClause is true of a line such as "Dear Ada,".
func (l *layout) endsClause(line string) bool {
	start, _, _ := strings.Cut(line, string(l.separator))
	return strings.HasSuffix(line, string(l.separator)) && l.isPunctuation(start, " ")
}

// someAlike reports whether any cell could be of the same column as the known one in its place.
func (l *layout) someAlike(known, cells []string) bool {
	for i := range known {
		if l.alike(strings.TrimSpace(known[i]), strings.TrimSpace(cells[i])) {
			return true
		}
	}
	return false
}

// alike asks for more likeness, the more the writer is seen to quote.
func (l *layout) alike(known, cell string) bool {
	switch {
	case cell == known || cell == "":
		return cell == known
	case l.habit == quotesLines:
		return isCode(known) && isCode(cell)
	case l.habit == quotesSome:
		return isCode(cell) || !isCode(known)
	}
	return isCode(cell) || !isNumber(known)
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
