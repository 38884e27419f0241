package source

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// layout is how a table was saved, as its first rows show.
type layout struct {
	dialect
	decimalComma bool
	titles       int // records before the table
	preamble     int // the same, and the header if there is one
	width        int
	habit        habit

	names   []string // from the header, or else "1", "2", ...
	id      int      // -1: none
	idName  string
	columns []int // that hold the model's input
	needed  int   // the cells that a row must have to reach those
	wordy   int   // one of those that has words and no number in the first rows, or -1
}

var (
	withComma = regexp.MustCompile(`^[-+]?\d*,\d+([eE][-+]?\d+)?$`)
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
)

func isNumber(cell string) bool {
	cell = strings.TrimSpace(cell)
	_, err := element.Parse(nil, tensor.Float64, cell)
	return err == nil || withComma.MatchString(cell)
}

func findLayout(sample []byte, opts Options) (layout, error) {
	l := layout{dialect: dialect{padded: true, quotes: opts.Quotes}}
	records := l.findSeparator(sample, "\t;|, ", opts)
	if len(records) == 0 {
		return l, ErrNoRows
	}
	l.findTitles(records)
	records = records[l.titles:]
	header, err := hasHeader(records[0], opts)
	if err != nil {
		return l, err
	}
	if records, err = l.takeNames(sample, records, header); err != nil {
		return l, err
	}
	if err := l.findColumns(records, opts); err != nil {
		return l, err
	}
	l.decimalComma = opts.Decimal == "comma" || opts.Decimal == "" && l.usesDecimalComma(records)
	l.wordy = l.findWordy(records)
	return l, nil
}

// takeNames names the columns, and returns the records below any header.
func (l *layout) takeNames(sample []byte, records [][]string, header bool) ([][]string, error) {
	l.preamble = l.titles
	if header {
		l.width = max(l.width, filled(records[0]))
	}
	l.names = make([]string, l.width)
	for i := range l.names {
		l.names[i] = strconv.Itoa(i + 1)
		if header && i < len(records[0]) {
			l.names[i] = strings.TrimSpace(records[0][i])
		}
	}
	if header {
		l.preamble, records = l.preamble+1, records[1:]
	}
	// The records leave out the rows of empty texts.
	if len(records) == 0 && len(sample) < sampleBytes/2 && !bytes.Contains(sample, []byte("\n\"\"")) {
		return nil, errors.Wrapf(ErrNoRows, "below the header %s", list(l.names))
	}
	return records, nil
}

// findSeparator takes the first one that splits most rows, and returns the sample's
// records. A comma comes late, since it may also be in the numbers.
func (l *layout) findSeparator(sample []byte, candidates string, opts Options) [][]string {
	for _, l.separator = range candidates {
		if l.separator == ',' && opts.Decimal == "comma" && !bytes.Contains(sample, []byte(`"`)) {
			continue
		}
		records := l.sampleRecords(sample)
		if l.width = usualWidth(records); l.width > 1 {
			return records
		}
	}
	l.separator = ';'
	return l.sampleRecords(sample)
}

func (d dialect) sampleRecords(sample []byte) (records [][]string) {
	const enough = 100
	read := d.reader(bytes.NewReader(sample))
	for len(records) < enough {
		record, _, err := read()
		switch {
		case errors.Is(err, io.EOF):
			return records
		case err != nil: // A recordReader counts a malformed record too
			records = append(records, []string{"?"})
		case filled(record) > 0:
			records = append(records, record)
		}
	}
	return records
}

// usualWidth returns the commonest width; of those that tie, the greatest.
func usualWidth(records [][]string) (width int) {
	counts := map[int]int{}
	for _, record := range records {
		n := filled(record)
		if counts[n]++; cmp.Or(counts[n]-counts[width], n-width) > 0 {
			width = n
		}
	}
	return width
}

// findTitles counts the short rows of text above the table. A row with a number in
// it may be damaged data, so it counts only if a header follows.
func (l *layout) findTitles(records [][]string) {
	for i, record := range records {
		wordy := !slices.ContainsFunc(record, isNumber)
		switch {
		case filled(record) >= l.width:
			if wordy && (l.width > 1 || i == 0) {
				l.titles = i
			}
			return
		case isNumber(record[0]):
			return
		case wordy && filled(record) == 1 && l.titles == i:
			l.titles++
		}
	}
}

func hasHeader(first []string, opts Options) (bool, error) {
	first = first[:filled(first)]
	named := slices.ContainsFunc(first, func(cell string) bool { return sameName(cell, opts.idName()) && !isNumber(cell) })
	switch {
	case opts.Header != "":
		return opts.Header == "yes", nil
	case named || !slices.ContainsFunc(first, isNumber):
		return true, nil
	case first[0] == "" && countsFrom(0, first[1:]): // pandas, with its index
		return true, nil
	case len(first) > 1 && countsFrom(0, first), len(first) > 2 && !isNumber(first[0]) && counts(first[1:]):
		return false, errors.Errorf("the first row (%s) could be a header or data; pass --header yes or --header no", list(first))
	}
	return false, nil
}

func counts(cells []string) bool {
	start, err := strconv.Atoi(strings.TrimSpace(cells[0]))
	return err == nil && countsFrom(start, cells)
}

func countsFrom(start int, cells []string) bool {
	for i, cell := range cells {
		if strings.TrimSpace(cell) != strconv.Itoa(start+i) {
			return false
		}
	}
	return true
}

// findID takes the column of that name, or else the first if it is a label.
func (l *layout) findID(label bool, opts Options) {
	if l.id = indexOf(l.names, opts.idName()); l.id < 0 && label && opts.IDColumn == "" {
		l.id = 0
	}
	if l.id >= 0 {
		l.idName = cmp.Or(l.names[l.id], "id")
		if l.preamble == l.titles {
			l.idName = "id"
		}
	}
}

func (l *layout) findColumns(records [][]string, opts Options) error {
	// A first column with no name is an index, and one with no numbers is a label.
	label := l.width > 1 && (l.names[0] == "" || len(records) > 0 && !slices.ContainsFunc(records, func(r []string) bool { return isNumber(r[0]) }))
	l.findID(label, opts)
	for _, name := range opts.Columns {
		i := indexOf(l.names, name)
		if i < 0 {
			return errors.Errorf("it has no column %q; its columns are %s", name, list(l.names))
		}
		l.columns = append(l.columns, i)
	}
	for i := 0; i < l.width && opts.Columns == nil; i++ {
		if i != l.id && (i > 0 || l.names[0] != "") {
			l.columns = append(l.columns, i)
		}
	}
	if len(l.columns) == 0 {
		return errors.New("it has no column besides the id")
	}
	l.needed = max(slices.Max(l.columns), l.id) + 1
	if opts.Columns != nil { // or a lost cell would shift the later ones unseen
		l.needed = l.width
	}
	return nil
}

func (l *layout) findWordy(records [][]string) int {
	for _, column := range l.columns {
		some := func(is func(cell string) bool) bool {
			return slices.ContainsFunc(records, func(r []string) bool { return column < len(r) && is(r[column]) })
		}
		if !some(isNumber) && some(func(cell string) bool { return strings.ContainsFunc(cell, unicode.IsLetter) }) {
			return column
		}
	}
	return -1
}

func (l *layout) columnNames() []string {
	names := make([]string, len(l.columns))
	for i, column := range l.columns {
		names[i] = l.names[column]
	}
	return names
}

// usesDecimalComma needs a number whose comma cannot mark thousands, and more
// numbers with commas than with points.
func (l *layout) usesDecimalComma(records [][]string) bool {
	certain, commas, points := false, 0, 0
	for _, record := range records {
		for _, column := range l.columns {
			if column >= len(record) {
				continue
			}
			switch cell := strings.TrimSpace(record[column]); {
			case strings.Contains(cell, "."):
				points++
			case strings.Contains(cell, ",") && withComma.MatchString(cell):
				certain, commas = certain || !thousands.MatchString(cell), commas+1
			}
		}
	}
	return certain && commas > points
}
