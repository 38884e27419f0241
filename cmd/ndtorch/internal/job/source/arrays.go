package source

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// arrays reads an npy, npz or safetensors file. A row is an index in dimension 0.
type arrays struct {
	about    About
	path     string
	file     *arrayfile.File
	unpacked *os.File
	streams  []*arrayfile.Array // one for each field, then the ids
	readers  []*arrayfile.Rows  // opened by the first Read
	next     int
}

// openArrays reads an origin's path, or else its unpacked copy, which it closes with itself.
func openArrays(o origin, unpacked *os.File, inputs []Input) (_ Source, err error) {
	s, opts := &arrays{path: o.name, unpacked: unpacked}, o.opts
	if unpacked == nil {
		s.file, err = arrayfile.IndexPath(o.path)
	} else if size, seekErr := unpacked.Seek(0, io.SeekEnd); seekErr != nil {
		err = errors.WithStack(seekErr)
	} else {
		s.file, err = arrayfile.Index(unpacked, size)
	}
	if errors.Is(err, arrayfile.ErrUnknown) {
		err = errors.New("this is not an npy, npz, safetensors or Parquet file, and its name does not end in .csv, .tsv or .jsonl")
	}
	if err != nil {
		return nil, err
	}
	if shards := s.file.Shards(); len(shards) > 0 {
		s.about.Files = append(shards, filepath.Base(o.path))
	}
	if s.file.Kind == arrayfile.Checkpoint {
		err = errors.New("a torch.save file cannot be read by row; save the inputs as npy, npz or safetensors")
	} else if err = s.checkLeftOut(inputs, opts); err == nil {
		err = s.bind(inputs, opts)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// checkLeftOut refuses a file if the job needs an array that cannot be read, and else notes each.
func (s *arrays) checkLeftOut(inputs []Input, opts Options) error {
	var needed []string
	for i, in := range inputs {
		needed = append(needed, in.Name, unnamed(i))
	}
	if opts.IDColumn != "" {
		needed = append(needed, opts.IDColumn)
	}
	for _, name := range needed {
		if err := s.file.WhyLeftOut(name); err != nil {
			return err
		}
	}
	for _, out := range s.file.LeftOut {
		opts.Note("%s: left out %.200q: %v", s.path, out.Name, out.Why)
	}
	return nil
}

// unnamed returns numpy.savez's name for an array that was given none.
func unnamed(i int) string { return fmt.Sprint("arr_", i) }

func (s *arrays) bind(inputs []Input, opts Options) error {
	all := s.file.Arrays
	unused := slices.Clone(all)
	take := func(name string) (a *arrayfile.Array) {
		if i := slices.IndexFunc(unused, func(a *arrayfile.Array) bool { return a.Name == name }); i >= 0 {
			a = unused[i]
			unused = slices.Delete(unused, i, i+1)
		}
		return a
	}
	chosen := make([]*arrayfile.Array, len(inputs))
	for i, in := range inputs {
		if chosen[i] = take(in.Name); chosen[i] == nil {
			chosen[i] = take(unnamed(i))
		}
	}
	ids := take(opts.idName())
	if !slices.ContainsFunc(chosen, func(a *arrayfile.Array) bool { return a != nil }) {
		// An array that was left out could as well be the one that was meant.
		rival := func(out arrayfile.LeftOut) bool {
			return out.Name != opts.idName() && !errors.Is(out.Why, arrayfile.ErrNotArray)
		}
		if len(unused) != 1 || slices.ContainsFunc(s.file.LeftOut, rival) {
			return errors.Errorf("none of its arrays (%s) is named after an input of the model (%s)", arrayNames(all), inputNames(inputs))
		}
		chosen[0], unused = unused[0], nil
	}
	if len(unused) > 0 {
		opts.Note("%s: not used: %s", s.path, arrayNames(unused))
	}
	for i, a := range chosen {
		if a == nil {
			continue
		}
		if err := s.addInput(a, inputs[i], opts.Whole); err != nil {
			return err
		}
	}
	if ids == nil {
		return nil
	}
	if usable := ids.Text && len(ids.Shape) == 2 || ids.DType.Whole() && !ids.Text && len(ids.Shape) == 1; !usable {
		return errors.Errorf("array %q must be a list of integers or strings to serve as ids", ids.Name)
	}
	if s.about.IDName = ids.Name; ids.DType == tensor.Uint64 {
		s.about.IDType = tensor.Uint64
	} else if !ids.Text && ids.DType != tensor.Bool {
		s.about.IDType = tensor.Int64
	}
	return s.addStream(ids)
}

func arrayNames(all []*arrayfile.Array) string {
	names := make([]string, len(all))
	for i, a := range all {
		names[i] = a.Name
	}
	return list(names)
}

func (s *arrays) addInput(a *arrayfile.Array, in Input, whole bool) error {
	field := Field{in, a.DType}
	switch want := in.Row.DType; {
	case a.Text:
		return errors.Errorf("the array for input %q holds text, not numbers", in.Name)
	case want == 0 || want == a.DType:
	case want.Whole() && element.Supported(a.DType):
		field.DType = want // converted here, where a value that does not fit can be traced to its row
	case want.Whole() || a.DType.Kind() == tensor.Complex && want.Kind() != tensor.Complex:
		return errors.Errorf("the model's input %q takes %s, not %s", in.Name, want, a.DType)
	}
	if whole || len(a.Shape) == 0 {
		data, err := readWhole(a)
		if err == nil && field.DType != a.DType {
			data, err = element.Convert(nil, field.DType, data, a.DType)
		}
		s.about.Constants = append(s.about.Constants, Constant{in, field.value(a.Shape, data)})
		return errors.Wrapf(err, "input %q", in.Name)
	}
	if err := in.check(a.Shape[1:]); err != nil {
		return errors.Errorf("%v; the array has shape %v, and its first dimension counts the rows", err, a.Shape)
	}
	if a.Data.Size == 0 && a.Shape[0] > 0 {
		return errors.Errorf("the rows of the array of shape %v are empty", a.Shape)
	}
	s.about.Fields = append(s.about.Fields, field)
	s.about.RowBytes += int(a.Data.Size) / max(a.Shape[0], 1)
	return s.addStream(a)
}

func (s *arrays) addStream(a *arrayfile.Array) error {
	if len(s.streams) > 0 && a.Shape[0] != s.about.Rows {
		return errors.Errorf("array %q has %d rows and %q has %d; if they are not rows, use --batch-size 0", s.streams[0].Name, s.about.Rows, a.Name, a.Shape[0])
	}
	s.streams, s.about.Rows = append(s.streams, a), a.Shape[0]
	return nil
}

func readWhole(a *arrayfile.Array) ([]byte, error) {
	n := 1
	if len(a.Shape) > 0 {
		n = a.Shape[0]
	}
	rows, err := a.Rows(0, n)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	data := make([]byte, a.Data.Size)
	return data, rows.Read(data, n)
}

func (s *arrays) About() *About { return &s.about }

// Skip must come before any Read.
func (s *arrays) Skip(n int) (int, error) {
	n = min(n, s.about.Rows-s.next)
	s.next += n
	return n, nil
}

func (s *arrays) Read(c *Chunk, n int) error {
	for _, a := range s.streams[len(s.readers):] {
		rows, err := a.Rows(s.next, s.about.Rows)
		if err != nil {
			return errors.Wrap(err, s.path)
		}
		s.readers = append(s.readers, rows)
	}
	n = min(n, s.about.Rows-s.next)
	c.raw = resized(c.raw, len(s.readers))
	for i, rows := range s.readers {
		c.raw[i] = resized(c.raw[i], n*rows.RowBytes)
		if err := rows.Read(c.raw[i], n); err != nil {
			return errors.Wrap(err, s.path)
		}
	}
	c.Rows = resized(c.Rows, n)
	for i := range c.Rows {
		c.Rows[i] = Row{Place: s.next + i}
	}
	s.next += n
	return nil
}

func (s *arrays) Decode(c *Chunk) {
	c.prepare(len(s.about.Fields))
	for f, a := range s.streams {
		size := len(c.raw[f]) / len(c.Rows)
		for i := range c.Rows {
			data := c.raw[f][i*size:][:size]
			if f == len(s.about.Fields) {
				c.Rows[i].ID = arrayID(a, data)
				continue
			}
			if to := s.about.Fields[f].DType; to != a.DType {
				var err error
				start := len(c.arena)
				if c.arena, err = element.Convert(c.arena, to, data, a.DType); err != nil {
					c.Rows[i].Err = errors.Wrapf(err, "input %q", s.about.Fields[f].Input.Name)
				}
				data = c.arena[start:]
			}
			c.Values[f][i] = s.about.Fields[f].value(a.Shape[1:], data)
		}
	}
}

func arrayID(a *arrayfile.Array, data []byte) ID {
	if !a.Text {
		return ID{string(element.Format(nil, data, a.DType)), true}
	}
	if a.DType == tensor.Uint32 {
		runes := make([]rune, len(data)/4)
		for i := range runes {
			runes[i] = rune(binary.LittleEndian.Uint32(data[4*i:]))
		}
		data = []byte(string(runes))
	}
	return ID{Text: strings.TrimRight(string(data), "\x00")}
}

func (s *arrays) Locate(r Row) string { return fmt.Sprintf("%s row %d", s.path, r.Place) }

func (s *arrays) Close() {
	for _, rows := range s.readers {
		rows.Close()
	}
	s.file.Close()
	if s.unpacked != nil {
		_ = s.unpacked.Close()
	}
}
