package source

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// MaxLineBytes is the longest row of a CSV or JSON Lines file.
const MaxLineBytes = 16 << 20

var errLongLine = errors.Errorf("the row is past the limit of %d MiB", MaxLineBytes>>20)

// text is what the CSV and JSON Lines sources share.
type text struct {
	about About
	path  string
	file  io.Closer
	r     *bufio.Reader
}

func openText(path string, start func(*text) (Source, error)) (Source, error) {
	f, _, err := arrayfile.Open(path)
	if err != nil {
		return nil, err
	}
	s, err := start(newText(path, f))
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return s, nil
}

func newText(path string, f io.ReadCloser) *text {
	decoded := transform.NewReader(bufio.NewReaderSize(f, 256<<10), unicode.BOMOverride(transform.Nop))
	return &text{about: About{Rows: -1}, path: path, file: f, r: bufio.NewReaderSize(decoded, sampleBytes)}
}

const sampleBytes = 1 << 20

// sample returns the first lines, without consuming them.
func (t *text) sample() ([]byte, error) {
	head, err := t.r.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.WithStack(err)
	}
	lastBreak := bytes.LastIndexByte(head, '\n')
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		return nil, errors.New("this is not UTF-8 text; save it as CSV UTF-8, or as JSON Lines")
	case bytes.ContainsRune(bytes.TrimSpace(head), '\r') && !bytes.Contains(bytes.TrimSpace(head), []byte("\n")):
		return nil, errors.New("its lines end in a bare carriage return; save it with LF or CRLF line ends")
	case err == nil && lastBreak >= 0:
		head = head[:lastBreak]
	}
	return head, nil
}

func (t *text) About() *About       { return &t.about }
func (t *text) Locate(r Row) string { return fmt.Sprintf("%s line %d", t.path, r.Place) }
func (t *text) Close()              { _ = t.file.Close() }
