package source

import (
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// partIDs is where one part has its ids: in a column, in a range of pandas', or nowhere.
type partIDs struct {
	column string
	span   *parquetfile.Range
	dtype  tensor.DType
	named  bool // as the id, and so not merely the frame's index
}

func (ids partIDs) exist() bool { return ids.column != "" || ids.span != nil }

// unnamedLevel matches the columns in which pandas saves an index that has no name of its own. Other
// tools copy them without pandas' note.
var unnamedLevel = regexp.MustCompile(`^__index_level_\d+__$`)

const firstLevel = "__index_level_0__"

// indexLevels returns the columns that hold a frame's index.
func indexLevels(file *parquetfile.File) []string {
	names := columnNames(file)
	if noted := slices.DeleteFunc(slices.Clone(file.Index), func(name string) bool { return !slices.Contains(names, name) }); len(noted) > 0 {
		return noted
	}
	return slices.DeleteFunc(names, func(name string) bool { return !unnamedLevel.MatchString(name) })
}

// findIDs takes the column that is named as the id, or else the frame's index.
func (s *parquetRows) findIDs(file *parquetfile.File, opts Options) (ids partIDs, err error) {
	names, levels := columnNames(file), indexLevels(file)
	switch i := indexOf(names, opts.idName()); {
	case i >= 0:
		ids = partIDs{column: names[i], named: true}
	case file.Range != nil && sameName(file.Range.Name, opts.idName()):
		return partIDs{span: file.Range, dtype: tensor.Int64, named: true}, nil
	case opts.IDColumn != "":
		return ids, nil
	case len(levels) > 1:
		return ids, errors.Errorf("its index has several levels (%s), and a row has one id; choose a column with --id-column", list(levels))
	case len(levels) == 1:
		ids = partIDs{column: levels[0]}
	default:
		return partIDs{span: file.Range, dtype: tensor.Int64}, nil
	}
	c, err := findColumn(file, ids.column)
	if err != nil {
		return ids, err
	} else if !c.Printable() {
		return ids, errors.Errorf("column %q holds %s, which cannot serve as ids; name another with --id-column", c.Name, c.Type)
	}
	if !c.Decimal && (!c.Text || c.DType.Whole()) {
		ids.dtype = c.DType
	}
	if !s.idsInHex {
		s.idsInHex, err = c.HoldsRawBytes(MaxRowBytes)
	}
	s.about.Recounted = s.about.Recounted || s.idsInHex || c.Partition || !ids.named && c.Name != firstLevel
	return ids, err
}

// settleIDs decides, once every part is known, whether the rows have ids.
func (s *parquetRows) settleIDs() error {
	if err := s.fitRanges(); err != nil {
		return err
	}
	if s.merelyNumbered() {
		for i := range s.parts {
			s.parts[i].ids = partIDs{}
		}
	}
	first := s.parts[0]
	for _, p := range s.parts {
		switch {
		case p.ids.exist() != first.ids.exist() || p.ids.named != first.ids.named:
			return errors.Errorf("only one of %s and %s has the ids, as a column or an index; give the parts one schema, or name a column that all have with --id-column", first.name, p.name)
		case p.ids.exist() && p.ids.dtype != first.ids.dtype:
			return errors.Errorf("%s: its ids differ in type from those of the first part; give the parts one schema", p.name)
		}
		s.about.Recounted = s.about.Recounted || p.ids.span != nil
	}
	switch ids := first.ids; {
	case ids.named && ids.span != nil:
		s.about.IDName, s.about.IDType = ids.span.Name, ids.dtype
	case ids.named:
		s.about.IDName, s.about.IDType = ids.column, ids.dtype
	case ids.exist():
		s.about.IDName, s.about.IDType = "id", ids.dtype
	}
	return nil
}

// fitRanges leaves each part a range of its own rows, or none. Arrow keeps the whole frame's range in a
// table that is split or filtered. In the second case the index is lost, and pandas ignores it too.
func (s *parquetRows) fitRanges() error {
	whole := s.parts[0].ids.span
	shared := len(s.parts) > 1 && whole != nil && whole.Rows == s.about.Rows &&
		!slices.ContainsFunc(s.parts, func(p part) bool { return p.ids.span == nil || *p.ids.span != *whole })
	for i, p := range s.parts {
		switch {
		case shared && *whole != (parquetfile.Range{Step: 1, Rows: whole.Rows}):
			// Partitions gather rows out of order, and part-10 is sorted before part-2.
			if len(p.partitions) > 0 || len(p.name) != len(s.parts[0].name) {
				return errors.New("pandas saved only the first and last of its index, and the parts do not say which rows each got; " +
					"save it with index=True, or name a column with --id-column")
			}
			s.parts[i].ids.span = &parquetfile.Range{Name: whole.Name, Start: whole.Start + whole.Step*int64(p.first), Step: whole.Step, Rows: p.rows}
		case p.ids.span != nil && p.ids.span.Rows != p.rows:
			s.parts[i].ids = partIDs{}
		}
	}
	return nil
}

// merelyNumbered reports whether the parts' indexes say no more than the rows' order does: they count
// the rows from 0, or each frame counted its own.
func (s *parquetRows) merelyNumbered() bool {
	starts, counting, again := map[int64]bool{}, true, false
	for _, p := range s.parts {
		switch span := p.ids.span; {
		case p.ids.named || p.ids.column != "" && !unnamedLevel.MatchString(p.ids.column):
			return false
		case span != nil:
			again, starts[span.Start] = again || starts[span.Start], true
			counting = counting && span.Name == "" && span.Step == 1 && (span.Start == 0 || span.Start == int64(p.first))
		case p.ids.exist():
			counting = false
		}
	}
	return counting || again
}

// idColumn returns the ids of a part that has them.
func (s *parquetRows) idColumn(file *parquetfile.File, ids partIDs) (*parquetfile.Column, error) {
	if ids.span != nil {
		return ids.span.Column(), nil
	}
	c, err := findColumn(file, ids.column)
	if err == nil && s.idsInHex {
		c = c.InHex()
	}
	return c, err
}
