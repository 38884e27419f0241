package source

import (
	"bytes"
	"io"
	"regexp"
	"unicode"

	"github.com/pkg/errors"
)

// habit is what the start of a table shows of how its writer uses quotes.
type habit int

const (
	unknownHabit habit = iota
	quotesSome         // the cells that need them, as pandas, Excel and Go do
	quotesLines        // the same, and many of those cells have line breaks
	quotesAll          // the texts and the header, as pyarrow and R do, so that no quote can be a stray one
)

func (d dialect) habitIn(sample []byte) habit {
	if d.quotes != "" || !bytes.ContainsRune(sample, '"') || d.hasStrayQuote(sample) {
		return unknownHabit
	}
	var inside, outside sighting
	for i, piece := range bytes.Split(sample, []byte(`"`)) {
		if i%2 == 0 {
			outside.add(piece)
		} else {
			inside.add(piece)
		}
	}
	const many = 8
	header, _, _ := bytes.Cut(sample, []byte("\n"))
	certain := inside.separatorInLine || doubledQuotes.Match(sample)
	switch {
	case !outside.letters && bytes.HasPrefix(header, []byte(`"`)) && bytes.Count(header, []byte(`"`))%2 == 0:
		return quotesAll
	case certain && inside.ofLines >= many:
		return quotesLines
	case certain, inside.ofLines > 1:
		return quotesSome
	case inside.blankLines > 0 && outside.blankLines == 0, inside.separatedLines > 1 && outside.separatedLines == 0: // unlike the rows
		return quotesSome
	}
	return unknownHabit
}

func (d dialect) hasStrayQuote(sample []byte) bool {
	rest := bytes.NewReader(sample)
	for read := d.reader(rest); ; {
		if _, _, err := read(); err != nil {
			endsInCell := rest.Len() == 0 && len(sample) > sampleBytes/2
			return !errors.Is(err, io.EOF) && !endsInCell
		}
	}
}

// sighting is what was seen in the pieces of a table that lie between its quotes.
type sighting struct {
	letters         bool
	separatorInLine bool // in a piece that has no line break
	ofLines         int  // the pieces that have one
	// These count the lines that start within a piece.
	blankLines, separatedLines int
}

func (s *sighting) add(piece []byte) {
	const separators = ",;|\t"
	s.letters = s.letters || bytes.ContainsFunc(piece, unicode.IsLetter)
	first, rest, broken := bytes.Cut(piece, []byte("\n"))
	if !broken {
		s.separatorInLine = s.separatorInLine || bytes.ContainsAny(first, separators)
		return
	}
	s.ofLines++
	for line := range bytes.Lines(rest) {
		if bytes.ContainsAny(line, separators) {
			s.separatedLines++
		} else if len(bytes.Trim(line, "\r\n")) == 0 {
			s.blankLines++
		}
	}
}

// doubledQuotes matches a quotation within a quoted cell.
var doubledQuotes = regexp.MustCompile(`""[\pL\pN][^"\n,;|\t]*""`)

// isOneRecord reports whether a record's text shows that its writer meant the line breaks within it. Excel and
// Python end a row with CRLF and leave a cell's LF alone, and only a writer that quotes doubles a quote.
func isOneRecord(text []byte) bool {
	text = bytes.TrimLeft(text, "\r\n")
	otherEnd := bytes.HasSuffix(text, []byte("\r\n")) && bytes.Count(text, []byte("\r\n")) == 1
	return otherEnd || doubledQuotes.Match(text)
}
