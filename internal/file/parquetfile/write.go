package parquetfile

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// Head starts a file. Then come the row groups of WriteGroup, and the footer of WriteFooter. They
// share no state but the groups' descriptions, so one process can go on with the file of another.
const Head = magic

func newWriter(out io.Writer, fields []Field, options ...parquet.WriterOption) *parquet.GenericWriter[any] {
	for _, l := range leavesOf(fields) {
		if l.dtype == 0 || l.lists > 0 { // The bounds of these help no reader, and a text's may be long.
			options = append(options, parquet.SkipPageBounds(l.path...))
		}
	}
	return parquet.NewGenericWriter[any](out, append(options,
		parquet.NewSchema("schema", groupOf(fields)), parquet.WriteBufferSize(0), parquet.DataPageStatistics(false),
		// Every reader knows these.
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
	)...)
}

// WriteGroup writes staged rows as a row group that lies at an offset in its file, and returns its
// description. Its pages wait in scratch files in dir, so a group of any size needs little memory.
func WriteGroup(out io.Writer, offset int64, fields []Field, staged io.Reader, dir string) ([]byte, error) {
	leaves, pages := leavesOf(fields), &scratchPages{}
	for range leaves {
		f, err := atomicfile.Scratch(dir)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		pages.files = append(pages.files, f)
	}
	// parquet-go writes a whole file, of which only the row group is wanted.
	body := &headless{Writer: out, skip: len(Head)}
	w := newWriter(body, fields, parquet.ColumnPageBuffers(pages))
	if err := unstage(w.ColumnWriters(), leaves, bufio.NewReaderSize(staged, 256<<10)); err != nil {
		return nil, err
	} else if err := w.Flush(); err != nil {
		return nil, errors.WithStack(err)
	}
	body.Writer = io.Discard
	if err := w.Close(); err != nil {
		return nil, errors.WithStack(err)
	}
	group, shift := w.File().Metadata().RowGroups[0], offset-int64(len(Head))
	group.FileOffset += shift
	for i, chunk := range group.Columns {
		chunk.MetaData.DataPageOffset += shift
		group.Columns[i] = format.ColumnChunk{MetaData: chunk.MetaData}
	}
	description, err := thrift.Marshal(new(thrift.CompactProtocol), &group)
	return description, errors.WithStack(err)
}

// WriteFooter ends a file, given the descriptions of its row groups, end to end.
func WriteFooter(out io.Writer, fields []Field, descriptions io.Reader) error {
	w := newWriter(io.Discard, fields)
	if err := w.Close(); err != nil {
		return errors.WithStack(err)
	}
	footer, protocol := w.File().Metadata(), new(thrift.CompactProtocol)
	all, err := io.ReadAll(descriptions)
	if err != nil {
		return errors.WithStack(err)
	}
	for rest := bytes.NewReader(all); rest.Len() > 0; {
		var group format.RowGroup
		if err := thrift.NewDecoder(protocol.NewReader(rest)).Decode(&group); err != nil {
			return errors.WithStack(err)
		}
		group.Ordinal = int16(min(len(footer.RowGroups), math.MaxInt16))
		footer.RowGroups, footer.NumRows = append(footer.RowGroups, group), footer.NumRows+group.NumRows
	}
	b, err := thrift.Marshal(protocol, footer)
	if err == nil {
		_, err = out.Write(append(little.AppendUint32(b, uint32(len(b))), magic...))
	}
	return errors.WithStack(err)
}

// headless leaves out the first bytes that it is given.
type headless struct {
	io.Writer
	skip int
}

func (h *headless) Write(b []byte) (int, error) {
	skipped := min(h.skip, len(b))
	h.skip -= skipped
	n, err := h.Writer.Write(b[skipped:])
	return skipped + n, err
}

// scratchPages has a file for each column of one row group.
type scratchPages struct{ files []*os.File }

func (s *scratchPages) GetBuffer() io.ReadWriteSeeker {
	f := s.files[0]
	s.files = s.files[1:]
	return f
}

func (*scratchPages) PutBuffer(io.ReadWriteSeeker) {}
