// Package source reads the rows of a batch job's inputs: array files, Parquet, CSV,
// JSON Lines, plain text and folders of images.
package source

import (
	"cmp"
	"io"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/vision"
)

// Source is an open input. Skip and Read are for one goroutine, and do as little
// as they can; Decode does the rest, and may run for many chunks at once.
type Source interface {
	About() *About
	// Skip passes over n rows, or all that are left, and says how many.
	Skip(n int) (int, error)
	// Read replaces what c holds with the next n rows, or all that are left. Long
	// texts and a live pipe may give fewer, but only the end gives none.
	Read(c *Chunk, n int) error
	// Decode gives each row of c its id and its values or texts, or an error.
	Decode(c *Chunk)
	// Locate names a row for the user, as in "rows.csv line 12".
	Locate(Row) string
	Close()
}

// About is what is known of a source once it is open.
type About struct {
	Fields    []Field
	Constants []Constant
	IDName    string       // "" if the rows have no id
	IDType    tensor.DType // of the ids, or of the first; 0 if they are text
	Files     []string     // that it reads, as named within its folder, or beside its file
	Rows      int          // -1 if they must be read to be counted
	RowBytes  int          // of the first row, roughly

	Folder *Folder // nil for a file

	// Recounted means that version 1 of a job's progress counted the rows so far in another way, or gave
	// them other ids. It may be set as rows are skipped.
	Recounted bool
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

	Texts [][]string // by column, then row

	raw     [][]byte           // what Read took from each array
	records []record           // or from a text file
	cells   []parquetfile.Cell // or from Parquet, by row and then column
	read    []byte             // backs records and cells
	arena   []byte             // backs Values
}

// prepare makes room for each row's values.
func (c *Chunk) prepare(fields int) {
	c.arena, c.Values = c.arena[:0], resized(c.Values, fields)
	for f := range c.Values {
		c.Values[f] = resized(c.Values[f], len(c.Rows))
	}
}

// prepareTexts makes room for each row's texts.
func (c *Chunk) prepareTexts(columns int) {
	c.Texts = resized(c.Texts, columns)
	for k := range c.Texts {
		clear(c.Texts[k])
		c.Texts[k] = resized(c.Texts[k], len(c.Rows))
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
	IDColumn    string   // "": "id", if there is one
	Columns     []string // nil: all but the id
	Header      string   // "yes", "no", or "" to tell from the table
	Quotes      string   // "yes" if they enclose cells, "no" if they are text, or "" to tell from the table
	Decimal     string   // "point", "comma", or "" to tell from the table
	Preset      vision.Preset
	Whole       bool // make every array a Constant
	SkipBadRows bool

	Stdin       io.Reader
	StdinFormat string // an extension; "" for JSON Lines
	// Live has Read give the rows that have come, without waiting for the rest.
	Live bool
	// Done ends a wait for standard input.
	Done <-chan struct{}

	// Note tells the user what was left out.
	Note func(format string, args ...any)
}

func (o Options) idName() string { return cmp.Or(o.IDColumn, "id") }

// ErrNoRows is the cause when a table or a folder is empty.
var ErrNoRows = errors.New("it has no rows")
