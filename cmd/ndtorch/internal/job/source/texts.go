package source

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// TextColumn is a column or key that holds a text for each row.
type TextColumn struct {
	Name   string
	Advice string // for a file that lacks it
}

func (c TextColumn) missing(names []string) error {
	return errors.Errorf("it has no column %q; its columns are %s; %s", c.Name, listAll(names), c.Advice)
}

// errText is the cause when a model that takes numbers is given text.
var errText = errors.New("this is text, and the model takes numbers; to run a model on text, name its checkpoint's folder or hf://OWNER/NAME")

// indexOf finds a name, in another letter case if need be, or returns -1.
func indexOf(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(n string) bool { return sameName(n, name) })
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// plainLines reads a file in which each line is a text.
type plainLines struct{ *text }

func newPlainLines(t *text, columns []TextColumn, opts Options) (Source, error) {
	if len(columns) > 1 {
		return nil, errors.Errorf("its lines are texts, so it has no column %q; %s", columns[1].Name, columns[1].Advice)
	} else if columns[0].Name != "text" || opts.Header != "" || opts.Quotes == "yes" {
		return nil, errors.New("its lines are texts, so it has no columns and no header; if it is a table, end its name in .csv or .tsv")
	}
	if sample, err := t.sample(1, mostEndInReturns); err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(sample)) == 0 && t.r.Buffered() < sampleBytes {
		return nil, ErrNoRows
	}
	if t.readLines(t.pipe != nil); t.pipe == nil { // A live pipe's writer may await the result of a blank line.
		t.next = withGaps(t.next)
	}
	t.chunkSize = chunkTextBytes
	return plainLines{t}, nil
}

// withGaps puts back the blank lines between others, as empty texts, so that rows keep their lines' numbers.
func withGaps(next func() (record, error)) func() (record, error) {
	var held record
	line := 0
	return func() (_ record, err error) {
		if line == held.Place {
			if held, err = next(); err != nil {
				line = 0
				return held, err
			}
		}
		if line++; line < held.Place {
			return record{Row: Row{Place: line}}, nil
		}
		return held, nil
	}
}

func (plainLines) Decode(c *Chunk) {
	c.prepareTexts(1)
	for i, r := range c.records {
		c.Texts[0][i] = string(r.line)
	}
}
