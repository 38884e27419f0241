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
	wanted []wanted // the id if there is one, and then the texts or each field's columns
	texts  int
	widths []int // how many columns each field has
}

type wanted struct {
	name string
	as   use
}

type use int

const (
	asID use = iota
	asText
	asNumbers
)

// A binder chooses the columns besides the id.
type binder func(p *parquetColumns, file *parquetfile.File, name string, opts Options, about *About) error

// pandasIndex is the column in which pandas saves an index that has no name.
const pandasIndex = "__index_level_0__"

func columnNames(file *parquetfile.File) []string {
	names := make([]string, len(file.Columns))
	for i, c := range file.Columns {
		names[i] = c.Name
	}
	return names
}

func (p *parquetColumns) findID(file *parquetfile.File, opts Options, about *About) {
	names := columnNames(file)
	if i := indexOf(names, opts.idName()); i >= 0 {
		about.IDName, about.IDType, p.wanted = names[i], idType(file.Columns[i]), []wanted{{names[i], asID}}
	} else if i := slices.Index(names, pandasIndex); i >= 0 && opts.IDColumn == "" && file.Columns[i].Printable() {
		about.IDName, about.IDType, p.wanted = "id", idType(file.Columns[i]), []wanted{{pandasIndex, asID}}
	}
}

func idType(c *parquetfile.Column) tensor.DType {
	if c.Decimal || c.Text {
		return 0
	}
	return c.DType
}

func textsFor(columns []TextColumn) binder {
	return func(p *parquetColumns, file *parquetfile.File, _ string, _ Options, _ *About) error {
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
	return func(p *parquetColumns, file *parquetfile.File, name string, opts Options, about *About) error {
		byName := map[string]*parquetfile.Column{}
		row := keyed{name: name, holder: "the file", noun: "column", has: func(name string) bool { return byName[name] != nil }}
		for _, c := range file.Columns {
			if byName[c.Name] = c; c.Name == about.IDName || c.Name == pandasIndex {
				continue
			}
			if row.all = append(row.all, c.Name); c.Lists > 0 {
				row.arrays = append(row.arrays, c.Name)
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
func (p *parquetColumns) find(file *parquetfile.File, about *About) (columns []*parquetfile.Column, _ error) {
	byName := map[string][]*parquetfile.Column{}
	for _, c := range file.Columns {
		byName[c.Name] = append(byName[c.Name], c)
	}
	for _, w := range p.wanted {
		if found := byName[w.name]; len(found) != 1 {
			return nil, errors.Errorf("it needs one column named %q, and its columns are %s", w.name, listAll(columnNames(file)))
		}
		switch c := byName[w.name][0]; {
		case w.as == asID && !c.Printable():
			return nil, errors.Errorf("column %q holds %s, which cannot serve as ids; name another with --id-column", c.Name, c.Type)
		case w.as == asID && idType(c) != about.IDType:
			return nil, errors.Errorf("column %q holds %s, unlike that of the first part; give the parts one schema", c.Name, c.Type)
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
func (p *parquetColumns) decode(c *Chunk, i int, about *About, types []tensor.DType) (err error) {
	cells := c.cells[i*len(p.wanted):][:len(p.wanted)]
	for k, cell := range cells {
		if errors.Is(cell.Err, parquetfile.ErrLarge) {
			return errors.Wrapf(errLongRow, "column %q", p.wanted[k].name)
		} else if cell.Err != nil {
			return errors.Wrapf(cell.Err, "column %q", p.wanted[k].name)
		}
	}
	k := 0
	if about.IDName != "" {
		c.Rows[i].ID, k = ID{string(cells[0].Data), about.IDType != 0}, 1
	}
	for t := range p.texts {
		c.Texts[t][i] = string(cells[k+t].Data)
	}
	for f, field := range about.Fields {
		start, shape := len(c.arena), cells[k].Shape
		for range p.widths[f] {
			if len(cells[k].Shape) > 0 && p.widths[f] > 1 {
				return errors.Errorf("column %q holds a list, unlike that of the first part", p.wanted[k].name)
			} else if c.arena, err = element.Convert(c.arena, field.DType, cells[k].Data, types[k]); err != nil {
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
