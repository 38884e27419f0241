package sink

import (
	"bufio"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/rows"
)

// lines is what the text formats share.
type lines struct{ *bufio.Writer }

func newLines(w io.Writer) lines { return lines{bufio.NewWriterSize(w, 256<<10)} }

func (l lines) write(r *Result) error {
	_, err := l.Write(r.text)
	return err
}

func (l lines) finish() error { return l.Flush() }
func (lines) close()          {}

// countRows returns the number of lines that r makes.
func countRows(r *Result, idName string) (int, error) {
	n := r.Outputs[0].Rows()
	for _, o := range r.Outputs {
		switch {
		case !element.Supported(o.DType):
			return 0, errors.Errorf("output %q is %s, which text cannot hold; write .npz", o.Name, o.DType)
		case o.Rows() != n || idName != "" && len(r.IDs) != n:
			return 0, errors.Errorf("the outputs %s and any ids differ in their number of rows; write .npz", describe(r.Outputs))
		}
	}
	return n, checkIDName(idName, r)
}

type csv struct {
	lines
	opts    Options
	started bool
}

func (c *csv) encode(r *Result) error {
	n, err := countRows(r, c.opts.IDName)
	b := r.text[:0]
	for i := range n {
		start := len(b)
		if c.opts.IDName != "" {
			b = append(appendCell(b, r.IDs[i].Text), ',')
		}
		for _, o := range r.Outputs {
			for data := o.RowData(i, i+1); len(data) > 0; data = data[o.DType.Size():] {
				b = append(element.Format(b, data, o.DType), ',')
			}
		}
		b = append(b[:max(len(b)-1, start)], '\n')
	}
	r.text = b
	return err
}

func (c *csv) write(r *Result) error {
	if !c.started && !c.opts.NoHeader {
		r.text = append(c.header(r.Outputs), r.text...)
	}
	c.started = true
	return c.lines.write(r)
}

func (c *csv) header(outputs []rows.Output) (b []byte) {
	if c.opts.IDName != "" {
		b = append(appendCell(b, c.opts.IDName), ',')
	}
	for _, o := range outputs {
		for i := range o.Row().Len() {
			name := o.Name
			if len(o.Row().Shape) > 0 {
				name += "_" + strconv.Itoa(i)
			}
			b = append(appendCell(b, name), ',')
		}
	}
	return append(b[:max(len(b)-1, 0)], '\n')
}

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// appendCell writes text so that a spreadsheet does not run it as a formula.
func appendCell(b []byte, text string) []byte {
	if start := strings.TrimLeft(text, " \t\r\n"); strings.IndexAny(start, "=+-@") == 0 && !negativeNumber.MatchString(text) || strings.IndexAny(text, "\t\r") == 0 {
		text = "'" + text
	}
	if !strings.ContainsAny(text, ",;\t\"\r\n") { // where ; or a tab separates, it would start a cell
		return append(b, text...)
	}
	return append(append(append(b, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

type jsonLines struct {
	lines
	idName string
}

func (j *jsonLines) encode(r *Result) error {
	n, err := countRows(r, j.idName)
	idKey, keys := quote(j.idName), make([][]byte, len(r.Outputs))
	for i, o := range r.Outputs {
		keys[i] = quote(o.Name)
	}
	b := r.text[:0]
	for i := range n {
		b = append(b, '{')
		if j.idName != "" {
			id := []byte(r.IDs[i].Text)
			if !r.IDs[i].Number || !json.Valid(id) {
				id = quote(r.IDs[i].Text)
			}
			b = append(append(append(append(b, idKey...), ':'), id...), ',')
		}
		for k, o := range r.Outputs {
			b = append(appendJSON(append(append(b, keys[k]...), ':'), o, o.RowData(i, i+1), o.Row().Shape), ',')
		}
		b = append(b[:len(b)-1], "}\n"...)
	}
	r.text = b
	return err
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}

func appendJSON(b []byte, o rows.Output, data []byte, shape []int) []byte {
	if len(shape) == 0 {
		if !element.Finite(data, o.DType) {
			return append(b, "null"...)
		}
		return element.Format(b, data, o.DType)
	}
	b = append(b, '[')
	for i := range shape[0] {
		if i > 0 {
			b = append(b, ',')
		}
		size := len(data) / shape[0]
		b = appendJSON(b, o, data[i*size:][:size], shape[1:])
	}
	return append(b, ']')
}
