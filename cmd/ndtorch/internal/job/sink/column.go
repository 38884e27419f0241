package sink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Result is what one call gave.
type Result struct {
	Columns []Column
	IDs     []source.ID // one for each row, if the input has them

	// Guarded counts the cells that got a quote, so that they do not run as formulas.
	Guarded int

	encoded []byte
	ends    []int // of each row in encoded, where the format needs them
}

// Kind is what a column's rows hold.
type Kind string

// The kinds that are not lists.
const (
	Numbers Kind = ""
	Text    Kind = "text"
)

// Column is one output for some rows.
type Column struct {
	Name string
	Kind Kind
	tensor.Dense
	Texts []string // unless it is Numbers
}

// TextColumn returns a column of Text, or of lists.
func TextColumn(name string, kind Kind, texts []string) Column {
	return Column{Name: name, Kind: kind, Texts: texts, Dense: tensor.Dense{Type: tensor.Type{Shape: []int{len(texts)}}}}
}

// Layout is a column without its values. It is part of the stored progress.
type Layout struct {
	Name  string       `json:"name"`
	Kind  Kind         `json:"kind,omitempty"`
	DType tensor.DType `json:"dtype,omitempty"`
	Shape []int        `json:"shape"` // The first size counts the rows.
}

func layoutsOf(columns []Column) []Layout {
	layouts := make([]Layout, len(columns))
	for i, c := range columns {
		layouts[i] = Layout{c.Name, c.Kind, c.DType, slices.Clone(c.Shape)}
	}
	return layouts
}

func (l Layout) row() []int { return l.Shape[min(1, len(l.Shape)):] }

func describe(layouts []Layout) string {
	parts := make([]string, len(layouts))
	for i, l := range layouts {
		if parts[i] = fmt.Sprintf("%s (%s)", l.Name, l.Kind); l.Kind == Numbers {
			parts[i] = fmt.Sprintf("%s (%s %v)", l.Name, l.DType, l.Shape)
		}
	}
	return strings.Join(parts, ", ")
}

func checkIDName(name string, r *Result) error {
	if slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Name == name }) {
		return errors.Errorf("the id and one of the model's outputs are both named %q", name)
	}
	return nil
}

// countRows returns the number of rows that r makes in a table.
func countRows(r *Result, idName string) (int, error) {
	n := r.Columns[0].Rows()
	for _, c := range r.Columns {
		switch {
		case c.Kind == Numbers && !element.Supported(c.DType):
			return 0, errors.Errorf("output %q is %s, which this format cannot hold; write .npz", c.Name, c.DType)
		case c.Rows() != n || idName != "" && len(r.IDs) != n:
			return 0, errors.Errorf("the outputs %s and any ids differ in their number of rows; write .npz", describe(layoutsOf(r.Columns)))
		}
	}
	return n, checkIDName(idName, r)
}
