package source

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRowBytes is the longest row of a text file, and the largest cell of a Parquet file.
const MaxRowBytes = 16 << 20

var errLongRow = errors.Errorf("the row is past the limit of %d MiB", MaxRowBytes>>20)

// chunkTextBytes ends a chunk of texts early, so that long ones do not multiply the memory.
const chunkTextBytes = 1 << 20

// text is what the sources of text files share.
type text struct {
	about About
	name  string
	unit  string // what a row's Place counts
	file  io.Closer
	r     *bufio.Reader
	// next returns the next row, or io.EOF. Its line is only lent.
	next      func() (record, error)
	chunkSize int // in bytes

	// These are set for Options.Live.
	pipe    *pipe
	records *ahead[record]
}

// record is a row before it is decoded: a table's cells, or a line.
type record struct {
	Row
	cells []string
	line  []byte
}

func (o origin) openText(start func(*text) (Source, error)) (Source, error) {
	f, err := o.stream()
	if err != nil {
		return nil, err
	}
	s, err := start(newText(o.name, f, o.opts))
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return s, nil
}

func newText(name string, f io.ReadCloser, opts Options) *text {
	t := &text{about: About{Rows: -1}, name: name, unit: "line", file: f, chunkSize: math.MaxInt}
	var decoded io.Reader = transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	if opts.Live {
		t.pipe = newPipe(decoded, opts.Done)
		decoded = t.pipe
	}
	t.r = bufio.NewReaderSize(decoded, sampleBytes)
	return t
}

const sampleBytes = 1 << 20

// sample returns the first lines, without consuming them. If bare carriage returns end them, those are
// line feeds from here on.
func (t *text) sample(lines int, returnsEndLines func(head []byte) bool) ([]byte, error) {
	head, err := t.peek(lines)
	if err != nil || !returnsEndLines(head) {
		return head, err
	}
	t.r, t.about.Recounted = bufio.NewReaderSize(&lineFeeds{r: t.r}, sampleBytes), true
	return t.peek(lines)
}

// peek has a live pipe give the lines that it has at its first pause, once they are at least so many.
func (t *text) peek(lines int) ([]byte, error) {
	if t.pipe != nil {
		t.pipe.patience = time.Duration(lines) * 100 * time.Millisecond
		defer func() { t.pipe.patience = 0 }()
	}
	head, err := t.r.Peek(1)
	for (err == nil || errors.Is(err, errPause)) && len(head) < sampleBytes {
		if t.pipe != nil && (lines == 1 || err != nil) && countLines(bytes.TrimLeft(head, "\r\n")) >= lines {
			break
		}
		_, err = t.r.Peek(len(head) + 1)
		head, _ = t.r.Peek(t.r.Buffered())
	}
	whole := errors.Is(err, io.EOF)
	if err != nil && !whole && !errors.Is(err, errPause) {
		return nil, errors.WithStack(err)
	}
	if lastBreak := bytes.LastIndexByte(head, '\n'); !whole && lastBreak >= 0 {
		head = head[:lastBreak+1]
	}
	// A text may hold a stray NUL.
	if nuls := bytes.Count(head, []byte{0}); nuls > len(head)/10 || nuls > 0 && !utf8.Valid(head) {
		return nil, errors.New("this is not UTF-8 text; save it as CSV UTF-8, or as JSON Lines")
	}
	return head, nil
}

// readLines makes each line a row, or each that is not blank.
func (t *text) readLines(keepBlank bool) {
	scanner, number := bufio.NewScanner(t.r), 0
	scanner.Buffer(make([]byte, 256<<10), MaxRowBytes)
	t.next = func() (record, error) {
		// After an error, Scan would still give the start of a line.
		for scanner.Scan() && scanner.Err() == nil {
			if number++; keepBlank || len(bytes.TrimSpace(scanner.Bytes())) > 0 {
				return record{Row: Row{Place: number}, line: scanner.Bytes()}, nil
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			return record{}, errors.Wrapf(errLongRow, "line %d", number+1)
		}
		return record{}, cmp.Or(errors.WithStack(scanner.Err()), io.EOF)
	}
}

func (t *text) Skip(n int) (int, error) {
	for i := range n {
		if _, err := t.next(); err != nil {
			return i, t.unlessEOF(err)
		}
	}
	return n, nil
}

func (t *text) Read(c *Chunk, n int) error {
	c.Rows, c.records, c.read = c.Rows[:0], c.records[:0], c.read[:0]
	for size := 0; len(c.Rows) < n && size < t.chunkSize; {
		r, err := t.take(len(c.Rows) > 0)
		if err != nil && t.pipe != nil && len(c.Rows) > 0 {
			return nil // These rows go first. Any error but a pause comes again.
		} else if err != nil {
			return t.unlessEOF(err)
		}
		c.read = append(c.read, r.line...)
		r.line, size = c.read[len(c.read)-len(r.line):], size+len(r.line)
		for _, cell := range r.cells {
			size += len(cell)
		}
		c.Rows, c.records = append(c.Rows, r.Row), append(c.records, r)
	}
	return nil
}

// take is next, except that a live pipe gives errPause if other rows are kept waiting.
func (t *text) take(waiting bool) (record, error) {
	if t.pipe == nil {
		return t.next()
	}
	if t.records == nil {
		t.records = readAhead(16, t.pipe.blocks.done, func() (record, error) {
			r, err := t.next()
			r.line = bytes.Clone(r.line)
			return r, err
		})
	}
	if waiting {
		return t.records.next(time.Millisecond)
	}
	return t.records.next(0)
}

func (t *text) unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.Wrap(err, t.name)
}

func (t *text) About() *About       { return &t.about }
func (t *text) Locate(r Row) string { return fmt.Sprintf("%s %s %d", t.name, t.unit, r.Place) }
func (t *text) Close()              { _ = t.file.Close() }
