package source

import (
	"bufio"
	"bytes"
	"io"

	"github.com/pkg/errors"
	"github.com/valyala/fastjson"
)

const jsonSpaces = " \t\r\n"

// isOneArray reports whether a file's start is that of an array of rows, and not of a first row that
// is itself an array, at most so deep.
func isOneArray(head []byte, depth int) bool {
	head = bytes.TrimLeft(head, jsonSpaces)
	if !bytes.HasPrefix(head, []byte("[")) {
		return false
	}
	within := bytes.TrimLeft(head, "["+jsonSpaces)
	opening := head[:len(head)-len(within)]
	line, _, ended := bytes.Cut(head, []byte("\n"))
	switch nesting := bytes.Count(opening, []byte("[")); {
	case bytes.HasPrefix(within, []byte("{")) || bytes.ContainsRune(opening, '\n') || nesting > max(depth, 1):
		return true
	case depth == 0: // A first line may also be a stray one, as in "[INFO] done".
		return bytes.IndexAny(within, `"]`) == 0
	}
	return ended && bytes.HasSuffix(bytes.TrimSpace(line), []byte(",")) && bytes.Count(line, []byte("[")) > bytes.Count(line, []byte("]"))
}

// readElements makes each element of the file's one array a row. An element that is not valid ends the
// job, since it may have run over others.
func (t *text) readElements() {
	elements := &elementReader{r: t.r}
	var parser fastjson.Parser
	var count int
	var failure error
	t.unit = "row"
	t.next = func() (record, error) {
		if failure != nil {
			return record{}, failure
		}
		element, err := elements.next()
		if err == nil && len(element) == 0 {
			err = errors.New("it is missing; remove the extra comma")
		} else if err == nil {
			if _, err = parser.ParseBytes(element); err != nil {
				err = errors.Errorf("it is not valid JSON: %.60q", element)
			}
		}
		failure = errors.Wrapf(err, "row %d of its array", count)
		count++
		return record{Row: Row{Place: count - 1}, line: element}, failure
	}
}

// elementReader cuts an array at its own commas. Unlike encoding/json, it bounds an element's size,
// and lets Python's NaN pass.
type elementReader struct {
	r       *bufio.Reader
	element []byte
	started bool
	closed  bool
}

// next lends an element, or returns io.EOF.
func (e *elementReader) next() ([]byte, error) {
	if e.closed {
		if _, err := e.afterSpaces(); err != nil {
			return nil, err
		}
		return nil, errors.New("more follows the end of the array; write one array of rows, or JSON Lines")
	}
	first := !e.started
	if first {
		e.started = true
		if _, err := e.afterSpaces(); err != nil { // the opening bracket
			return nil, err
		}
	}
	err := e.scan()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file ends before the array does, so it is cut short or has a stray quote or bracket")
	}
	element := bytes.Trim(e.element, jsonSpaces)
	if len(element) == 0 && first && e.closed {
		return e.next()
	}
	return element, err
}

func (e *elementReader) afterSpaces() (byte, error) {
	for {
		c, err := e.r.ReadByte()
		if err != nil || !bytes.ContainsRune([]byte(jsonSpaces), rune(c)) {
			return c, err
		}
	}
}

// scan reads an element, and the comma or bracket that ends it.
func (e *elementReader) scan() error {
	e.element = e.element[:0]
	depth, quoted, escaped := 0, false, false
	for len(e.element) <= MaxRowBytes {
		c, err := e.r.ReadByte()
		switch {
		case err != nil:
			return err
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case depth == 0 && (c == ',' || c == ']'):
			e.closed = c == ']'
			return nil
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		e.element = append(e.element, c)
	}
	return errLongRow
}
