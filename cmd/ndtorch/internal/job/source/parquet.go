package source

import (
	"fmt"
	"os"
	"sort"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// parquetRows reads a Parquet file, or the parts in a folder one after another. One is open at a time.
type parquetRows struct {
	about About
	parquetColumns
	parts    []part
	idsInHex bool
	next     int

	current *part
	file    *os.File
	cursors []*parquetfile.Cursor // one for each of the wanted columns, and then any for the ids
}

type part struct {
	name        string
	unpacked    *os.File // nil if name is its path
	place       int      // among the folder's files
	partitions  []*parquetfile.Column
	first, rows int
	ids         partIDs
	types       []tensor.DType // of the wanted columns, which may differ from part to part
}

// openParquet reads every footer, so that a part that cannot be used is found before any work.
func openParquet(parts []part, bind binder, opts Options) (*parquetRows, error) {
	s := &parquetRows{}
	defer s.closePart()
	for _, p := range parts {
		if err := s.addPart(p, bind, opts); err != nil && len(parts) > 1 {
			return nil, errors.Wrap(err, p.name)
		} else if err != nil {
			return nil, err
		}
	}
	if len(s.parts) == 0 {
		return nil, ErrNoRows
	}
	return s, s.settleIDs()
}

func (s *parquetRows) addPart(p part, bind binder, opts Options) error {
	file, err := s.openPart(&p)
	if err != nil || file.Rows == 0 {
		return err
	}
	if p.ids, err = s.findIDs(file, opts); err != nil {
		return err
	}
	if len(s.parts) == 0 {
		if err := bind(&s.parquetColumns, file, p, opts, &s.about); err != nil {
			return err
		}
	}
	columns, err := s.find(file)
	for _, c := range columns {
		p.types, s.about.Recounted = append(p.types, c.DType), s.about.Recounted || c.Partition
	}
	p.first, p.rows = s.about.Rows, file.Rows
	s.parts, s.about.Rows = append(s.parts, p), s.about.Rows+p.rows
	return err
}

func (s *parquetRows) openPart(p *part) (_ *parquetfile.File, err error) {
	s.closePart()
	f := p.unpacked
	if f == nil {
		if f, _, err = arrayfile.Open(p.name); err != nil {
			return nil, err
		}
		s.file = f
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	file, err := parquetfile.Open(f, info.Size())
	if err != nil {
		return nil, err
	}
	for _, c := range p.partitions {
		file.Add(c)
	}
	return file, nil
}

func (s *parquetRows) closePart() {
	for _, c := range s.cursors {
		c.Close()
	}
	if s.file != nil {
		_ = s.file.Close()
	}
	s.current, s.file, s.cursors = nil, nil, nil
}

func (s *parquetRows) partOf(row int) *part {
	return &s.parts[sort.Search(len(s.parts), func(i int) bool { return row < s.parts[i].first+s.parts[i].rows })]
}

// seek opens the part that has the next row.
func (s *parquetRows) seek(p *part) error {
	file, err := s.openPart(p)
	if err != nil {
		return err
	} else if file.Rows != p.rows {
		return errors.New("the file changed while it was read")
	}
	columns, err := s.find(file)
	if err != nil {
		return err
	}
	for i, c := range columns {
		s.cursors = append(s.cursors, c.Cursor(s.next-p.first, s.wanted[i].as == asText, MaxRowBytes))
	}
	if p.ids.exist() {
		ids, err := s.idColumn(file, p.ids)
		if err != nil {
			return err
		}
		s.cursors = append(s.cursors, ids.Cursor(s.next-p.first, true, MaxRowBytes))
	}
	s.current = p
	return nil
}

func (s *parquetRows) About() *About { return &s.about }

// Skip must come before any Read.
func (s *parquetRows) Skip(n int) (int, error) {
	n = min(n, s.about.Rows-s.next)
	s.next += n
	return n, nil
}

func (s *parquetRows) Read(c *Chunk, n int) error {
	c.Rows, c.cells, c.read = c.Rows[:0], c.cells[:0], c.read[:0]
	for ; len(c.Rows) < n && s.next < s.about.Rows && (s.texts == 0 || len(c.read) < chunkTextBytes); s.next++ {
		if s.current == nil || s.next == s.current.first+s.current.rows {
			p := s.partOf(s.next)
			if err := s.seek(p); err != nil {
				return errors.Wrap(err, p.name)
			}
		}
		for _, cursor := range s.cursors {
			cell, err := cursor.Next(&c.read)
			if err != nil {
				return errors.Wrap(err, s.Locate(Row{Place: s.next}))
			}
			c.cells = append(c.cells, cell)
		}
		c.Rows = append(c.Rows, Row{Place: s.next})
	}
	return nil
}

func (s *parquetRows) Decode(c *Chunk) {
	c.prepare(len(s.about.Fields))
	c.prepareTexts(s.texts)
	for i := range c.Rows {
		c.Rows[i].Err = s.decode(c, i, &s.about, s.partOf(c.Rows[i].Place))
	}
}

func (s *parquetRows) Locate(r Row) string {
	p := s.partOf(r.Place)
	return fmt.Sprintf("%s row %d", p.name, r.Place-p.first)
}

func (s *parquetRows) Close() {
	s.closePart()
	if f := s.parts[0].unpacked; f != nil {
		_ = f.Close()
	}
}
