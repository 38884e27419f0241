// Package source reads the rows of a batch job's inputs: array files, CSV, JSON
// Lines and folders of images.
package source

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/vision"
)

// Source is an open input. Skip and Read are for one goroutine, and do as little
// as they can; Decode does the rest, and may run for many chunks at once.
type Source interface {
	About() *About
	// Skip passes over n rows, or all that are left, and says how many.
	Skip(n int) (int, error)
	// Read replaces what c holds with the next n rows, or all that are left.
	Read(c *Chunk, n int) error
	// Decode gives each row of c its values and id, or an error.
	Decode(c *Chunk)
	// Locate names a row for the user, as in "rows.csv line 12".
	Locate(Row) string
	Close()
}

// About is what is known of a source once it is open.
type About struct {
	Fields    []Field
	Constants []Constant
	IDName    string // "" if the rows have no id
	Rows      int    // -1 if they must be read to be counted
	RowBytes  int    // of the first row, roughly
}

// Field is a model input that a source supplies row by row.
type Field struct {
	Input Input
	DType tensor.DType // of the bytes; it may yet need converting to Input.Row.DType
}

// value returns an array of this field's dtype.
func (f Field) value(shape []int, data []byte) tensor.Dense {
	return tensor.Dense{Type: tensor.Type{DType: f.DType, Shape: shape}, Data: data}
}

// Constant is a model input that is the same in every call.
type Constant struct {
	Input Input
	tensor.Dense
}

// Row is what a row has besides its values.
type Row struct {
	Place int // for Locate
	ID    ID
	Err   error // why the row cannot be used
}

// ID is a row's id as its file spells it.
type ID struct {
	Text   string
	Number bool // JSON should show it without quotes
}

// Chunk is some consecutive rows. It keeps its memory from one Read to the next.
type Chunk struct {
	Rows   []Row
	Values [][]tensor.Dense // by field, then row

	raw     [][]byte   // what Read took from an array or from each line
	records [][]string // or from a table
	arena   []byte     // backs Values
}

// prepare makes room for each row's values.
func (c *Chunk) prepare(fields int) {
	c.arena, c.Values = c.arena[:0], resized(c.Values, fields)
	for f := range c.Values {
		c.Values[f] = resized(c.Values[f], len(c.Rows))
	}
}

func resized[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}

// Options are the user's choices. Their errors name the command line's flags.
type Options struct {
	IDColumn string   // "": "id", if there is one
	Columns  []string // nil: all but the id
	Header   string   // "yes", "no", or "" to tell from the table
	Decimal  string   // "point", "comma", or "" to tell from the table
	Preset   vision.Preset
	Whole    bool // make every array a Constant
	// Note tells the user what was left out.
	Note func(format string, args ...any)
}

func (o Options) idName() string { return cmp.Or(o.IDColumn, "id") }

// Open opens path to supply some of the inputs, of which there is at least one. A
// file that has names supplies those that match; any other supplies the first.
func Open(path string, inputs []Input, opts Options) (Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	var s Source
	switch ext := strings.ToLower(filepath.Ext(path)); {
	case info.IsDir():
		s, err = openImages(path, inputs[0], opts)
	case ext == ".csv" || ext == ".tsv" || ext == ".txt":
		s, err = openText(path, func(t *text) (Source, error) { return newTable(t, inputs[0], opts) })
	case strings.HasSuffix(path, ".safetensors.index.json"):
		s, err = openArrays(path, inputs, opts)
	case ext == ".jsonl" || ext == ".ndjson" || ext == ".json":
		s, err = openText(path, func(t *text) (Source, error) { return newJSONLines(t, inputs, opts) })
	case imageExtensions[ext]:
		err = errors.New("name the folder that holds the images")
	default:
		s, err = openArrays(path, inputs, opts)
	}
	return s, errors.Wrap(err, path)
}

// ErrNoRows is the cause when a table or a folder is empty.
var ErrNoRows = errors.New("it has no rows")
