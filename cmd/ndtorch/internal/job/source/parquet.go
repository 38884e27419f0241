package source

import (
	"fmt"
	"os"
	"path/filepath"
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
	parts []part
	next  int

	current *part
	file    *os.File
	cursors []*parquetfile.Cursor // one for each of the wanted columns
}

type part struct {
	name        string
	unpacked    *os.File // nil if name is its path
	first, rows int
	types       []tensor.DType // of the wanted columns, which may differ from part to part
}

var errNoParts = errors.New("the folder holds no Parquet files")

// openParts takes the files under a folder, but for those such as _SUCCESS that its writer keeps there.
func openParts(dir string, bind binder, opts Options) (Source, error) {
	for _, log := range []string{"_delta_log", ".hoodie", "metadata/version-hint.text"} {
		if _, err := os.Stat(filepath.Join(dir, log)); err == nil {
			return nil, errors.New("this is a Delta, Hudi or Iceberg table, whose files also hold rows that were deleted; export it as plain Parquet")
		}
	}
	names, others, err := findFiles(dir, "._", func(name string) bool {
		f, _, err := arrayfile.Open(filepath.Join(dir, name))
		if err != nil {
			return true // to be reported, not passed over
		}
		defer f.Close()
		return parquetfile.Is(f) || originOf(name, opts).in(parquetFormats)
	})
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, errNoParts
	case len(others) > 0:
		opts.Note("%s: not Parquet, so left out: %s", dir, list(others))
	}
	parts := make([]part, len(names))
	for i, name := range names {
		parts[i].name = filepath.Join(dir, name)
	}
	s, err := openParquet(parts, bind, opts)
	if err == nil {
		s.About().Files = names
	}
	return s, err
}

// openParquet reads every footer, so that a part that cannot be used is found before any work.
func openParquet(parts []part, bind binder, opts Options) (Source, error) {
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
	return s, nil
}

func (s *parquetRows) addPart(p part, bind binder, opts Options) error {
	file, err := s.openPart(&p)
	if err != nil || file.Rows == 0 {
		return err
	}
	if len(s.parts) == 0 {
		s.findID(file, opts, &s.about)
		if err := bind(&s.parquetColumns, file, p.name, opts, &s.about); err != nil {
			return err
		}
	}
	columns, err := s.find(file, &s.about)
	for _, c := range columns {
		p.types = append(p.types, c.DType)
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
	return parquetfile.Open(f, info.Size())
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
	columns, err := s.find(file, &s.about)
	for i, c := range columns {
		s.cursors = append(s.cursors, c.Cursor(s.next-p.first, s.wanted[i].as != asNumbers, MaxRowBytes))
	}
	s.current = p
	return err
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
		c.Rows[i].Err = s.decode(c, i, &s.about, s.partOf(c.Rows[i].Place).types)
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
