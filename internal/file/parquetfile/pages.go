package parquetfile

import (
	"bufio"
	"cmp"
	"io"
	"sort"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pkg/errors"
)

// maxPageValues bounds the memory that a few bytes can ask for. Writers end a page far sooner.
const maxPageValues = 1 << 27

// pages checks the page headers of a column in one row group, so that damage is found before a row is
// paired with another's id. It leaves out empty pages, which pyarrow writes and parquet-go cannot read.
// So it does those that are only nulls, and says for each page that has rows how many such it stands for.
func (c *Column) pages(group int) (_ parquet.Pages, nulls []int, _ error) {
	chunk := c.file.Metadata().RowGroups[group].Columns[c.leaf.Index()].MetaData
	start := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	view, values := &joined{ReaderAt: c.file, end: start}, int64(0)
	buffer := bufio.NewReaderSize(nil, 512)
	for at := start; values < chunk.NumValues; {
		var h format.PageHeader
		section := io.NewSectionReader(c.file, at, start+chunk.TotalCompressedSize-at)
		buffer.Reset(section)
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffer)).Decode(&h); err != nil {
			return nil, nil, errors.Wrapf(err, "a page header of column %q", c.Name)
		}
		read, _ := section.Seek(0, io.SeekCurrent)
		size := read - int64(buffer.Buffered()) + int64(h.CompressedPageSize)
		count := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)
		if h.CompressedPageSize < 0 || size > section.Size() || max(count, h.DictionaryPageHeader.V.NumValues) > maxPageValues {
			return nil, nil, errors.Errorf("a page of column %q runs past its end, or has more than %d values", c.Name, maxPageValues)
		}
		nullRows := rowsWithoutValues(&h)
		if count > 0 {
			nulls = append(nulls, nullRows)
		}
		if count > 0 && nullRows == 0 || h.Type == format.DictionaryPage {
			view.add(at, size)
		}
		at, values = at+size, values+int64(max(count, 0))
	}
	if values != chunk.NumValues || c.Lists == 0 && values != c.file.RowGroups()[group].NumRows() {
		return nil, nil, errors.Errorf("column %q has the wrong number of values", c.Name)
	}
	return c.file.RowGroups()[group].ColumnChunks()[c.leaf.Index()].(*parquet.FileColumnChunk).PagesFrom(view), nulls, nil
}

// rowsWithoutValues returns the rows of a version 2 page that has no bytes of values, or else 0. Java's
// writer calls those no bytes compressed, and parquet-go fails to unpack them.
func rowsWithoutValues(h *format.PageHeader) int {
	v2 := &h.DataPageHeaderV2.V
	if h.Type != format.DataPageV2 || v2.NumNulls != v2.NumValues || h.CompressedPageSize != v2.DefinitionLevelsByteLength+v2.RepetitionLevelsByteLength {
		return 0
	}
	return int(max(min(v2.NumRows, v2.NumValues), 0))
}

// nullRows reads as so many rows of one null each.
type nullRows int

func (n *nullRows) ReadValues(values []parquet.Value) (int, error) {
	values = values[:min(len(values), int(*n))]
	clear(values)
	*n -= nullRows(len(values))
	return len(values), nil
}

// joined shows some parts of a file as if each followed the last.
type joined struct {
	io.ReaderAt
	parts []part
	end   int64
}

// A part ends at an offset in the view, and lies in the file further on by its shift.
type part struct{ end, shift int64 }

func (j *joined) add(offset, size int64) {
	j.parts, j.end = append(j.parts, part{j.end + size, offset - j.end}), j.end+size
}

func (j *joined) ReadAt(b []byte, offset int64) (n int, err error) {
	for i := sort.Search(len(j.parts), func(i int) bool { return offset < j.parts[i].end }); n < len(b) && err == nil; i++ {
		if i == len(j.parts) {
			return n, io.EOF
		}
		var read int
		read, err = j.ReaderAt.ReadAt(b[n:][:min(int64(len(b)-n), j.parts[i].end-offset)], offset+j.parts[i].shift)
		n, offset = n+read, offset+int64(read)
	}
	return n, err
}
