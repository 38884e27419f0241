package sink

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
)

// lines is what the text formats share.
type lines struct{ *Sink }

func (l lines) write(r *Result) (err error) {
	if l.Stream == nil {
		return l.files.append(Output, r.encoded)
	}
	_, err = l.Stream.Write(r.encoded)
	return err
}

// finish opens the file, in case an earlier run wrote every row.
func (l lines) finish() error { return l.write(&Result{}) }

type csv struct{ lines }

func (c csv) encode(r *Result) error {
	n, err := countRows(r, c.IDName)
	b := r.encoded[:0]
	r.Guarded = 0
	for i := range n {
		start := len(b)
		if c.IDName != "" {
			b = append(r.appendCell(b, r.IDs[i].Text), ',')
		}
		for _, o := range r.Columns {
			if o.Kind != Numbers {
				b = append(r.appendCell(b, o.Texts[i]), ',')
			}
			for data := o.RowData(i, i+1); len(data) > 0; data = data[o.DType.Size():] {
				b = append(element.Format(b, data, o.DType), ',')
			}
		}
		b = append(b[:max(len(b)-1, start)], '\n')
	}
	r.encoded = b
	return err
}

func (c csv) write(r *Result) error {
	if !c.Started() && !c.NoHeader {
		r.encoded = append(c.header(r), r.encoded...)
	}
	return c.lines.write(r)
}

func (c csv) header(r *Result) (b []byte) {
	if c.IDName != "" {
		b = append(r.appendCell(b, c.IDName), ',')
	}
	for _, o := range r.Columns {
		for i := range o.Row().Len() {
			name := o.Name
			if len(o.Row().Shape) > 0 {
				name += "_" + strconv.Itoa(i)
			}
			b = append(r.appendCell(b, name), ',')
		}
	}
	return append(b[:max(len(b)-1, 0)], '\n')
}

// appendCell writes text so that a spreadsheet does not run it as a formula.
func (r *Result) appendCell(b []byte, text string) []byte {
	if isFormula(text) {
		text = guard + text
		r.Guarded++
	}
	if !strings.ContainsAny(text, ",;\t\"\r\n") { // where ; or a tab separates, it would start a cell
		return append(b, text...)
	}
	return append(append(append(b, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

type jsonLines struct{ lines }

func (j jsonLines) encode(r *Result) error {
	n, err := countRows(r, j.IDName)
	idKey, keys := quote(j.IDName), make([][]byte, len(r.Columns))
	for i, o := range r.Columns {
		keys[i] = quote(o.Name)
	}
	b := r.encoded[:0]
	for i := range n {
		b = append(b, '{')
		if j.IDName != "" {
			id := []byte(r.IDs[i].Text)
			if !r.IDs[i].Number || !json.Valid(id) {
				id = quote(r.IDs[i].Text)
			}
			b = append(append(append(append(b, idKey...), ':'), id...), ',')
		}
		for k, o := range r.Columns {
			switch b = append(append(b, keys[k]...), ':'); o.Kind {
			case Numbers:
				b = appendJSON(b, o, o.RowData(i, i+1), o.Row().Shape)
			case Text:
				b = append(b, quote(o.Texts[i])...)
			default:
				b = append(b, o.Texts[i]...)
			}
			b = append(b, ',')
		}
		b = append(b[:len(b)-1], "}\n"...)
	}
	r.encoded = b
	return err
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}

func appendJSON(b []byte, o Column, data []byte, shape []int) []byte {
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
