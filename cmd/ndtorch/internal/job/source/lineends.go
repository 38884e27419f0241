package source

import (
	"bytes"
	"io"
)

// firstEndsInReturn is the test for a table or JSON, whose first line has no stray carriage return.
// Their other line ends say little, since a quoted text may have any.
func firstEndsInReturn(head []byte) bool {
	i := bytes.IndexAny(head, "\r\n")
	return i >= 0 && head[i] == '\r' && !bytes.HasPrefix(head[i:], []byte("\r\n"))
}

// mostEndInReturns is the test for plain lines, any of which may hold a stray carriage return.
func mostEndInReturns(head []byte) bool {
	if !bytes.ContainsRune(head, '\n') {
		return bytes.ContainsRune(head, '\r')
	}
	returns, feeds := 0, 0
	for line := range bytes.Lines(bytes.TrimSpace(head)) {
		returns += bytes.Count(bytes.TrimRight(line, "\r\n"), []byte("\r"))
		feeds += bytes.Count(line, []byte("\n"))
	}
	return returns > feeds
}

// countLines counts the line ends of the commoner kind.
func countLines(head []byte) int {
	return max(bytes.Count(head, []byte("\n")), bytes.Count(head, []byte("\r")))
}

// lineFeeds turns each CR and each CRLF into LF. It does not wait to see what follows a CR, since a
// pipe's writer may await the line's result.
type lineFeeds struct {
	r           io.Reader
	afterReturn bool
}

func (l *lineFeeds) Read(b []byte) (int, error) {
	n, err := l.r.Read(b)
	kept := b[:0]
	for _, c := range b[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.afterReturn {
			kept = append(kept, c)
		}
		l.afterReturn = c == '\r'
	}
	return len(kept), err
}
