package split

import (
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/pattern"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// behavior says what becomes of a delimiter.
type behavior int

const (
	isolated behavior = iota
	removed
	contiguous
	mergedWithPrevious
	mergedWithNext
)

var behaviors = map[string]behavior{
	"Isolated": isolated, "Removed": removed, "Contiguous": contiguous,
	"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
}

// joins reports whether two neighbouring parts stay together, given which of them are delimiters.
func (b behavior) joins(left, right bool) bool {
	return b == contiguous && left == right ||
		b == mergedWithPrevious && !left && right ||
		b == mergedWithNext && left && !right
}

// cut adds a step whose delimiters are the matches of p or, if inverted, what lies between them.
func (s *Splitter) cut(p pattern.Pattern, how behavior, invert bool) {
	s.FarSighted = s.FarSighted || p.FarSighted
	s.steps = append(s.steps, func(_ *text.Arena, next Sink) Sink {
		c := &cutter{how: how, next: next}
		found := func(start, end int) {
			if start > c.end {
				c.part(start, invert)
			}
			c.part(end, !invert)
		}
		return func(t text.Text) {
			c.text, c.start, c.end = t, 0, 0
			p.Each(t.Bytes, found)
			if c.end < len(t.Bytes) {
				c.part(len(t.Bytes), invert)
			}
			c.flush()
		}
	})
}

// cutter gathers the parts of a text into pieces.
type cutter struct {
	how  behavior
	next Sink

	text       text.Text
	start, end int  // the piece being gathered
	delimiter  bool // its last part is one
}

func (c *cutter) part(end int, delimiter bool) {
	if !c.how.joins(c.delimiter, delimiter) {
		c.flush()
	}
	c.end, c.delimiter = end, delimiter
}

func (c *cutter) flush() {
	if c.start < c.end && (c.how != removed || !c.delimiter) {
		c.next(c.text.Slice(c.start, c.end))
	}
	c.start = c.end
}
