package sink

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// parquet stages rows in a file until they fill a row group. So the groups do not depend on
// the batches, or on where a job was stopped.
type parquet struct{ *Sink }

// groupsFile has the descriptions of the row groups, for the footer.
const groupsFile = "groups"

func (p parquet) stagedFile() string { return "rows-" + strconv.Itoa(p.state.RowGroups) }

func (p parquet) fields(layouts []Layout) (fields []parquetfile.Field) {
	if p.IDName != "" {
		fields = append(fields, parquetfile.Field{Name: p.IDName, DType: p.IDType})
	}
	for _, l := range layouts {
		f := parquetfile.Field{Name: l.Name, DType: l.DType, Lists: len(l.row())}
		if l.Kind.isList() {
			f.Lists, f.DType, f.Fields = 1, items[l.Kind].DType, items[l.Kind].Fields
		}
		fields = append(fields, f)
	}
	return fields
}

func (p parquet) encode(r *Result) error {
	n, err := countRows(r, p.IDName)
	b, ends := r.encoded[:0], r.ends[:0]
	for i := 0; i < n && err == nil; i++ {
		if p.IDName != "" {
			b, err = stageID(b, r.IDs[i], p.IDType)
		}
		for _, c := range r.Columns {
			switch {
			case err != nil:
			case c.Kind == Numbers:
				b = append(parquetfile.StageShape(b, c.Row().Shape...), c.RowData(i, i+1)...)
			case c.Kind == Text:
				b = parquetfile.StageText(b, c.Texts[i])
			default:
				b, err = stageList(b, c.Kind, c.Texts[i])
			}
		}
		ends = append(ends, len(b))
	}
	r.encoded, r.ends = b, ends
	return err
}

func stageID(b []byte, id source.ID, t tensor.DType) (_ []byte, err error) {
	switch t {
	case 0:
		return parquetfile.StageText(b, id.Text), nil
	case tensor.Uint64:
		n, err := strconv.ParseUint(id.Text, 10, 64)
		return binary.LittleEndian.AppendUint64(b, n), errors.WithStack(err)
	}
	if b, err = element.Parse(b, t, id.Text); err != nil || !id.Number {
		return b, errors.Errorf("the id %.60q is not an %s as the first row's is, and a Parquet column has one type; make the ids strings", id.Text, t)
	}
	return b, nil
}

func (p parquet) write(r *Result) error {
	if !p.Started() {
		if err := p.files.append(Output, []byte(parquetfile.Head)); err != nil {
			return err
		}
	}
	for start, ends := 0, r.ends; len(ends) > 0; {
		staged, err := p.files.open(p.stagedFile())
		if err != nil {
			return err
		}
		last, _ := slices.BinarySearch(ends[:len(ends)-1], start+int(p.RowGroupBytes-staged.size))
		if _, err = staged.Write(r.encoded[start:ends[last]]); err == nil && staged.size >= p.RowGroupBytes {
			err = p.writeGroup(layoutsOf(r.Columns))
		}
		if err != nil {
			return err
		}
		start, ends = ends[last], ends[last+1:]
	}
	return nil
}

func (p parquet) writeGroup(layouts []Layout) error {
	out, err := p.files.open(Output)
	if err != nil {
		return err
	}
	staged, err := p.files.read(p.stagedFile())
	if err != nil {
		return err
	}
	description, err := parquetfile.WriteGroup(out, out.size, p.fields(layouts), staged, p.files.Dir())
	if err != nil {
		return err
	}
	p.files.remove(p.stagedFile())
	p.state.RowGroups++
	return p.files.append(groupsFile, description)
}

func (p parquet) finish() error {
	staged, err := p.files.open(p.stagedFile())
	if err == nil && staged.size > 0 {
		err = p.writeGroup(p.state.Columns)
	}
	if err != nil {
		return err
	}
	groups, err := p.files.read(groupsFile)
	if err != nil {
		return err
	}
	out, err := p.files.open(Output)
	if err != nil {
		return err
	}
	return parquetfile.WriteFooter(out, p.fields(p.state.Columns), groups)
}
