package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// modelDescription has null, in JSON, for what the file does not say.
type modelDescription struct {
	Kind       string             `json:"kind"`
	Uses       []useDescription   `json:"pipelines,omitempty"`
	Lacks      string             `json:"lacks,omitempty"`
	Quantized  *program.Quantized `json:"quantized,omitempty"`
	Inputs     []specDescription  `json:"inputs"`
	Outputs    []specDescription  `json:"outputs"`
	Methods    []string           `json:"methods,omitempty"`
	Parameters *int64             `json:"parameters"`
	Stateful   *bool              `json:"stateful"`
	Operators  map[string]int     `json:"operators"`
	LoadError  string             `json:"load_error,omitempty"`
}

type useDescription struct {
	Task   string `json:"task"`
	Loader string `json:"loader"`
}

type specDescription struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	DType    string `json:"dtype,omitempty"`
	Shape    []int  `json:"shape"`
	Example  []int  `json:"example_shape,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

func describeModel(info *program.Info, loadErr error) *modelDescription {
	specs := func(list []program.Spec) []specDescription {
		described := make([]specDescription, len(list))
		for i, spec := range list {
			described[i] = specDescription{spec.Name, spec.Annotation, spec.DType.String(), spec.Shape, spec.Example, spec.Optional}
		}
		return described
	}
	d := &modelDescription{Kind: info.Format, Quantized: info.Quantized, Inputs: specs(info.Inputs), Outputs: specs(info.Outputs), Methods: info.Methods, Operators: info.Operators}
	if info.Parameters > 0 || info.Operators != nil {
		d.Parameters = &info.Parameters
	}
	if loadErr != nil {
		d.LoadError = loadErr.Error()
	} else {
		d.Stateful = &info.Stateful
	}
	return d
}

// addUses takes an error for a folder whose network loads, and whose modules do not.
func (d *modelDescription) addUses(s network.Survey, err error) {
	for _, use := range s.Uses {
		d.Uses = append(d.Uses, useDescription{use.Task, use.Loader})
	}
	d.Lacks = s.Lacks
	if err != nil {
		d.LoadError = cmp.Or(d.LoadError, err.Error())
	}
}

// sheet lays out lines of cells in columns. It makes every cell printable.
type sheet struct {
	b strings.Builder
	w *tabwriter.Writer
}

func newSheet() *sheet {
	s := &sheet{}
	s.w = tabwriter.NewWriter(&s.b, 0, 0, 2, ' ', 0)
	return s
}

func (s *sheet) line(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(s.w, strings.Join(cells, "\t"))
}

func (s *sheet) heading(title string) {
	s.line()
	s.line(title)
}

func (s *sheet) String() string {
	_ = s.w.Flush() // a strings.Builder does not fail
	var trimmed strings.Builder
	for line := range strings.Lines(s.b.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func (d *modelDescription) text() string {
	parameters, stateful := "not recorded", "unknown"
	if d.Parameters != nil {
		parameters = humanize.Comma(*d.Parameters)
	}
	if d.Stateful != nil {
		stateful = map[bool]string{false: "no", true: "yes: its calls run one at a time"}[*d.Stateful]
	}
	s := newSheet()
	s.line("kind", d.Kind)
	label := "for"
	for _, use := range d.Uses {
		s.line(label, use.Loader+", or run --task "+use.Task)
		label = "also for"
	}
	if d.Lacks != "" {
		s.line("lacks", d.Lacks)
	}
	if q := d.Quantized; q != nil {
		s.line("quantized", fmt.Sprintf("to %s, in version %d of the format", q.Precision, q.Version))
		for _, format := range slices.Sorted(maps.Keys(q.Formats)) {
			s.line("", fmt.Sprintf("%d weights in %s", q.Formats[format], format))
		}
	}
	s.line("parameters", parameters)
	s.line("stateful", stateful)
	if len(d.Methods) > 0 {
		s.line("methods", "forward, "+strings.Join(d.Methods, ", "))
	}
	if d.LoadError != "" {
		s.line("does not load", d.LoadError)
	}
	s.heading("inputs")
	for _, spec := range d.Inputs {
		s.line(spec.cells()...)
	}
	s.heading("outputs")
	for _, spec := range d.Outputs {
		s.line(spec.cells()...)
	}
	if len(d.Operators) > 0 {
		s.heading("operators")
	}
	mostUsed := func(a, b string) int { return cmp.Or(d.Operators[b]-d.Operators[a], cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(d.Operators), mostUsed) {
		s.line("", name, strconv.Itoa(d.Operators[name]))
	}
	return s.String()
}

func (spec specDescription) cells() []string {
	var notes []string
	if len(spec.Example) > 0 && !slices.Equal(spec.Example, spec.Shape) {
		notes = append(notes, "saved with "+shapeText(spec.Example))
	}
	if spec.Optional {
		notes = append(notes, "optional")
	}
	shape := ""
	if spec.Shape != nil {
		shape = shapeText(spec.Shape)
	}
	return []string{"", spec.Name, cmp.Or(spec.DType, spec.Type), shape, strings.Join(notes, ", ")}
}

// shapeText writes a shape as --shape takes it, with ? for a size that may vary.
func shapeText(shape []int) string {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		if sizes[i] = strconv.Itoa(size); size < 0 {
			sizes[i] = "?"
		}
	}
	return cmp.Or(strings.Join(sizes, "x"), scalarShape)
}

const scalarShape = "scalar"

type arraysDescription struct {
	Kind     arrayfile.Kind       `json:"kind"`
	Elements int64                `json:"elements"`
	Arrays   []arrayDescription   `json:"arrays"`
	LeftOut  []leftOutDescription `json:"left_out,omitempty"`
}

type leftOutDescription struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

type arrayDescription struct {
	Name  string `json:"name"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	Bytes int64  `json:"bytes"`
}

func describeArrays(f *arrayfile.File) *arraysDescription {
	d := &arraysDescription{Kind: f.Kind, Arrays: []arrayDescription{}}
	for _, a := range f.Arrays {
		entry := arrayDescription{a.Name, a.DType.String(), append([]int{}, a.Shape...), int64(a.Bytes())}
		if a.Text { // the last dimension is the strings' length
			entry.DType, entry.Shape = "string", entry.Shape[:len(a.Shape)-1]
		}
		d.Arrays, d.Elements = append(d.Arrays, entry), d.Elements+int64(tensor.Type{Shape: entry.Shape}.Len())
	}
	for _, out := range f.LeftOut {
		d.LeftOut = append(d.LeftOut, leftOutDescription{out.Name, out.Why.Error()})
	}
	return d
}

func (d *arraysDescription) text() string {
	s := newSheet()
	s.line("kind", string(d.Kind))
	s.line("elements", humanize.Comma(d.Elements))
	s.heading("arrays")
	for _, a := range d.Arrays {
		s.line("", cmp.Or(a.Name, "(unnamed)"), a.DType, shapeText(a.Shape), humanize.Bytes(uint64(a.Bytes)))
	}
	if len(d.LeftOut) > 0 {
		s.heading("left out")
	}
	for _, out := range d.LeftOut {
		s.line("", out.Name, out.Why)
	}
	return s.String()
}
