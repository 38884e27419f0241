// Package parquetfile reads a Parquet file's columns a row at a time, and writes a file a row group
// at a time.
package parquetfile

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

const magic, encryptedMagic = "PAR1", "PARE"

// Is reports whether a file starts as Parquet does.
func Is(r io.ReaderAt) bool { return start(r) == magic || start(r) == encryptedMagic }

func start(r io.ReaderAt) string {
	head := make([]byte, len(magic))
	n, _ := r.ReadAt(head, 0)
	return string(head[:n])
}

// File is what a file's footer says.
type File struct {
	Rows    int
	Columns []*Column

	// These are what pandas noted of the frame's index.
	Index []string // the names of its columns, which another tool may have dropped
	Range *Range
}

// Add adds a column that the file does not hold, unless it has one of that name.
func (f *File) Add(column *Column) bool {
	if slices.ContainsFunc(f.Columns, func(c *Column) bool { return c.Name == column.Name }) {
		return false
	}
	f.Columns = append(f.Columns, column)
	return true
}

// Column is a leaf of the schema. A struct's field is named as in "meta.title".
type Column struct {
	Name  string
	Type  string       // for messages
	Lists int          // how many lists its values lie within
	DType tensor.DType // of its values as numbers; 0 if they are not numbers
	Text  bool         // Its values are strings, or bytes that may be.
	// Decimal means that its values are exact as text, and rounded as numbers.
	Decimal bool
	// Partition means that its one value is in the file's path.
	Partition bool

	file         *parquet.File
	leaf         *parquet.Column
	made         func(row int) parquet.Value // in place of those two
	number, text appender                    // nil if its values cannot be read so
}

// Printable reports whether each row is one value that can be read as text.
func (c *Column) Printable() bool { return c.text != nil && c.Lists == 0 }

// ValuesPerRow returns the mean number of values in a row.
func (c *Column) ValuesPerRow() int {
	if c.Lists == 0 {
		return 1
	}
	values := 0.0
	for _, group := range c.file.RowGroups() {
		values += float64(group.ColumnChunks()[c.leaf.Index()].NumValues())
	}
	return int(min(max(values/float64(max(c.file.NumRows(), 1)), 1), math.MaxInt32))
}

// Open reads the footer.
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	if start(r) == encryptedMagic {
		return nil, errors.New("the file is encrypted; save it without encryption")
	}
	defer blameFile(&err)
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	f := &File{}
	for _, group := range file.RowGroups() {
		if f.Rows += int(group.NumRows()); group.NumRows() < 0 || f.Rows < 0 {
			return nil, errors.Errorf("a row group has %d rows", group.NumRows())
		}
	}
	if int64(f.Rows) != file.NumRows() {
		return nil, errors.Errorf("its row groups have %d rows, and its footer says %d", f.Rows, file.NumRows())
	}
	for _, column := range file.Root().Columns() {
		f.addLeaves(file, column, []string{column.Name()})
	}
	note, _ := file.Lookup("pandas")
	f.readIndex(note)
	return f, nil
}

// addLeaves leaves the groups that only wrap a list's elements out of the names.
func (f *File) addLeaves(file *parquet.File, node *parquet.Column, path []string) {
	if node.Leaf() {
		c := &Column{Name: strings.Join(path, "."), Type: node.Type().String(), Lists: node.MaxRepetitionLevel(), file: file, leaf: node}
		c.Type = strings.Repeat("lists of ", c.Lists) + c.Type
		c.chooseAppenders()
		f.Columns = append(f.Columns, c)
		return
	}
	_, isList := logicalType(node).(*format.ListType)
	for _, child := range node.Columns() {
		if len(node.Columns()) == 1 && (isList || node.Repeated()) {
			f.addLeaves(file, child, path)
		} else {
			f.addLeaves(file, child, append(path, child.Name()))
		}
	}
}

func logicalType(node parquet.Node) any {
	if t := node.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

// blameFile is deferred around parquet-go, which panics on some damage.
func blameFile(err *error) {
	if p := recover(); p != nil {
		*err = errors.Errorf("%v", p)
	}
	if *err != nil {
		*err = errors.Errorf("the file is damaged or cut short, or is not Parquet; write or copy it again (%.200q)", *err)
	}
}
