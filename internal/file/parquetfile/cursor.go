package parquetfile

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/pkg/errors"
)

// Cell is one row of one column.
type Cell struct {
	Data  []byte // a text, or numbers of the column's DType
	Shape []int  // the lengths of its lists; it may be shared with other cells
	Err   error  // why it cannot be used
}

// The reasons why a cell cannot be used.
var (
	ErrNull   = errors.New("the value is null")
	ErrHollow = errors.New("the list is null or empty, or holds a null")
	ErrRagged = errors.New("its lists differ in length")
	ErrLarge  = errors.New("the value is too large")
)

// Cursor reads a column's rows in order. It holds one page at a time.
type Cursor struct {
	column *Column
	append appender
	limit  int

	group  int // the next row group
	skip   int // rows before the first that is wanted
	left   int // rows of this group
	pages  parquet.Pages
	nulls  []int // as Column.pages gives them, for the pages that are left
	page   parquet.Page
	reader parquet.ValueReader
	buffer [256]parquet.Value
	values []parquet.Value // the unread part of buffer

	shape, index, lastShape []int
}

// Cursor starts at a row, and gives text or else numbers. A cell of more than limit bytes is ErrLarge.
func (c *Column) Cursor(first int, asText bool, limit int) *Cursor {
	r := &Cursor{column: c, append: c.number, limit: limit, skip: first}
	r.shape, r.index = make([]int, c.Lists), make([]int, c.Lists)
	if asText {
		r.append = c.text
	}
	for c.made == nil && r.group < len(c.file.RowGroups()) && r.groupRows() <= r.skip {
		r.skip, r.group = r.skip-r.groupRows(), r.group+1
	}
	return r
}

func (r *Cursor) groupRows() int { return int(r.column.file.RowGroups()[r.group].NumRows()) }

// Next reads a row, of which the file must have one more. The cell's data is appended to arena.
func (r *Cursor) Next(arena *[]byte) (cell Cell, err error) {
	defer blameFile(&err)
	start := len(*arena)
	if r.column.made != nil {
		v := r.column.made(r.skip)
		r.skip++
		if v.IsNull() {
			return Cell{Err: ErrNull}, nil
		}
		*arena = r.append(*arena, v)
		return Cell{Data: (*arena)[start:]}, nil
	}
	for ; r.skip > 0; r.skip-- {
		if _, err := r.row(arena); err != nil {
			return cell, err
		}
		*arena = (*arena)[:start]
	}
	return r.row(arena)
}

func (r *Cursor) row(arena *[]byte) (cell Cell, err error) {
	for ; r.left == 0; r.group++ {
		r.Close()
		if r.pages, r.nulls, err = r.column.pages(r.group); err != nil {
			return cell, err
		}
		r.left = r.groupRows()
	}
	if more, err := r.fill(); err != nil {
		return cell, err
	} else if !more || r.values[0].RepetitionLevel() != 0 {
		return cell, errors.Errorf("column %q has too few rows", r.column.Name)
	}
	clear(r.shape)
	clear(r.index)
	data, more := *arena, true
	for first := true; more && (first || r.values[0].RepetitionLevel() > 0); first = false {
		switch v := r.values[0]; {
		case cell.Err != nil:
		case v.IsNull() && r.column.Lists == 0:
			cell.Err = ErrNull
		case v.IsNull():
			cell.Err = ErrHollow
		case !first && !r.step(v.RepetitionLevel()):
			cell.Err = ErrRagged
		default:
			if data = r.append(data, v); len(data)-len(*arena) > r.limit {
				cell.Err = ErrLarge
			}
		}
		r.values = r.values[1:]
		if more, err = r.fill(); err != nil {
			return cell, err
		}
	}
	if r.left--; r.left == 0 && more {
		return cell, errors.Errorf("column %q has too many rows", r.column.Name)
	}
	if cell.Err == nil && !r.step(0) {
		cell.Err = ErrRagged
	}
	if cell.Err == nil {
		if !slices.Equal(r.shape, r.lastShape) {
			r.lastShape = slices.Clone(r.shape)
		}
		cell.Data, cell.Shape, *arena = data[len(*arena):], r.lastShape, data
	}
	return cell, nil
}

// step moves on in the list at a repetition level, and ends the lists within it. It reports
// whether each of those is as long as the first at its depth.
func (r *Cursor) step(level int) bool {
	for depth := level; depth < len(r.shape); depth++ {
		length := r.index[depth] + 1
		if r.shape[depth] != 0 && r.shape[depth] != length {
			return false
		}
		r.shape[depth], r.index[depth] = length, 0
	}
	if level > 0 {
		r.index[level-1]++
	}
	return true
}

// fill reports whether the row group has another value, which is then values[0].
func (r *Cursor) fill() (bool, error) {
	for len(r.values) == 0 {
		if r.reader != nil {
			n, err := r.reader.ReadValues(r.buffer[:])
			if err != nil && !errors.Is(err, io.EOF) {
				return false, err
			} else if r.values = r.buffer[:n]; n > 0 {
				break
			}
			parquet.Release(r.page)
			r.page, r.reader = nil, nil
		}
		if len(r.nulls) > 0 {
			nulls := nullRows(r.nulls[0])
			r.nulls = r.nulls[1:]
			if nulls > 0 {
				r.reader = &nulls
				continue
			}
		}
		page, err := r.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		r.page, r.reader = page, page.Values()
	}
	return true, nil
}

// Close frees the cursor's buffers.
func (r *Cursor) Close() {
	if r.pages != nil {
		parquet.Release(r.page)
		_ = r.pages.Close()
	}
	r.pages, r.page, r.reader = nil, nil, nil
}
