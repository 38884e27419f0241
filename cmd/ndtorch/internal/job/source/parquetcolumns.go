package source

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// parquetColumns is the columns that a job reads, as the first part has them.
type parquetColumns struct {
	wanted []wanted // the texts, or each field's columns
	texts  int
	widths []int // how many columns each field has
}

type wanted struct {
	name string
	as   use
}

type use int

const (
	asText use = iota
	asNumbers
)

// A binder chooses the columns besides the id.
type binder func(p *parquetColumns, file *parquetfile.File, first part, opts Options, about *About) error

func columnNames(file *parquetfile.File) []string {
	names := make([]string, len(file.Columns))
	for i, c := range file.Columns {
		names[i] = c.Name
	}
	return names
}

func findColumn(file *parquetfile.File, name string) (*parquetfile.Column, error) {
	named := func(c *parquetfile.Column) bool { return c.Name == name }
	i := slices.IndexFunc(file.Columns, named)
	if i < 0 || slices.ContainsFunc(file.Columns[i+1:], named) {
		return nil, errNotOneColumn(file, name)
	}
	return file.Columns[i], nil
}

func errNotOneColumn(file *parquetfile.File, name string) error {
	return errors.Errorf("it needs one column named %q, and its columns are %s", name, listAll(columnNames(file)))
}

func textsFor(columns []TextColumn) binder {
	return func(p *parquetColumns, file *parquetfile.File, _ part, _ Options, _ *About) error {
		names := columnNames(file)
		for _, c := range columns {
			i := indexOf(names, c.Name)
			if i < 0 {
				return c.missing(names)
			}
			p.wanted, p.texts = append(p.wanted, wanted{names[i], asText}), p.texts+1
		}
		return nil
	}
}

func numbersFor(inputs []Input) binder {
	return func(p *parquetColumns, file *parquetfile.File, first part, opts Options, about *About) error {
		byName := map[string]*parquetfile.Column{}
		row := keyed{name: first.name, holder: "the file", noun: "column", has: func(name string) bool { return byName[name] != nil }}
		levels := indexLevels(file)
		for _, c := range file.Columns {
			byName[c.Name] = c
			switch {
			case c.Name == first.ids.column || c.Name == firstLevel:
			case c.Partition:
				row.aside = append(row.aside, c.Name)
			case slices.Contains(levels, c.Name):
				row.aside, about.Recounted = append(row.aside, c.Name), true
			case c.Lists > 0:
				row.all, row.arrays = append(row.all, c.Name), append(row.arrays, c.Name)
			default:
				row.all = append(row.all, c.Name)
			}
		}
		bound, err := row.bind(inputs, opts)
		for _, b := range bound {
			natural := tensor.Float32
			for _, key := range b.keys {
				c := byName[key]
				if c.Text && c.DType == 0 {
					return errors.Wrapf(errText, "column %q", key)
				} else if c.Lists > 0 && len(b.keys) > 1 {
					return errors.Errorf("column %q holds lists, so it cannot share an input with other columns", key)
				} else if len(b.keys) == 1 && c.DType.Whole() {
					natural = c.DType
				}
				p.wanted = append(p.wanted, wanted{key, asNumbers})
			}
			if byName[b.keys[0]].Lists == 0 {
				if _, err := b.input.fold(len(b.keys)); err != nil {
					return errors.Errorf("%v; its columns are %s; %s", err, list(b.keys), chooseColumns)
				}
			}
			field := Field{b.input, b.input.parsedAs(natural)}
			about.Fields, p.widths = append(about.Fields, field), append(p.widths, len(b.keys))
			about.RowBytes += field.DType.Size() * max(len(b.keys), byName[b.keys[0]].ValuesPerRow())
		}
		return err
	}
}

// find returns the wanted columns of a part, if each suits its use.
func (p *parquetColumns) find(file *parquetfile.File) (columns []*parquetfile.Column, _ error) {
	byName := map[string][]*parquetfile.Column{}
	for _, c := range file.Columns {
		byName[c.Name] = append(byName[c.Name], c)
	}
	for _, w := range p.wanted {
		if found := byName[w.name]; len(found) != 1 {
			return nil, errNotOneColumn(file, w.name)
		}
		switch c := byName[w.name][0]; {
		case w.as == asText && (!c.Text || c.Lists > 0):
			return nil, errors.Errorf("column %q holds %s, not text; its columns are %s", c.Name, c.Type, listAll(columnNames(file)))
		case w.as == asNumbers && c.DType == 0:
			return nil, errors.Errorf("column %q holds %s, not numbers; %s", c.Name, c.Type, chooseColumns)
		default:
			columns = append(columns, c)
		}
	}
	return columns, nil
}

// decode gives a row its id, and its texts or values.
func (p *parquetColumns) decode(c *Chunk, i int, about *About, in *part) (err error) {
	width := len(c.cells) / len(c.Rows)
	cells := c.cells[i*width:][:width]
	for k, cell := range cells {
		if cell.Err == nil {
			continue
		}
		name := in.ids.column
		if k < len(p.wanted) {
			name = p.wanted[k].name
		}
		if errors.Is(cell.Err, parquetfile.ErrLarge) {
			cell.Err = errLongRow
		}
		return errors.Wrapf(cell.Err, "column %q", name)
	}
	if about.IDName != "" {
		c.Rows[i].ID = ID{string(cells[width-1].Data), about.IDType != 0}
	}
	for t := range p.texts {
		c.Texts[t][i] = string(cells[t].Data)
	}
	k := 0
	for f, field := range about.Fields {
		start, shape := len(c.arena), cells[k].Shape
		for range p.widths[f] {
			if len(cells[k].Shape) > 0 && p.widths[f] > 1 {
				return errors.Errorf("column %q holds a list, unlike that of the first part", p.wanted[k].name)
			} else if c.arena, err = element.Convert(c.arena, field.DType, cells[k].Data, in.types[k]); err != nil {
				return errors.Wrapf(err, "column %q", p.wanted[k].name)
			}
			k++
		}
		if p.widths[f] > 1 {
			shape = p.widths[f : f+1]
		}
		if shape, err = field.Input.fit(shape); err != nil {
			return err
		}
		c.Values[f][i] = field.value(shape, c.arena[start:])
	}
	return nil
}
