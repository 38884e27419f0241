package sink

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// npy writes its header twice: first to keep its place, and last with the number of rows.
type npy struct{ *Sink }

func (npy) encode(r *Result) error {
	if len(r.Columns) == 1 && r.Columns[0].Kind == Numbers {
		return nil
	} else if slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Kind != Numbers }) {
		return errors.Errorf("an npy file holds one array of numbers, and the model returns %s; write .parquet, .jsonl or .csv", describe(layoutsOf(r.Columns)))
	}
	return errors.Errorf("an npy file holds one array, and the model returns %s; write .npz, or choose one with --select", describe(layoutsOf(r.Columns)))
}

func (n npy) write(r *Result) error {
	c := r.Columns[0]
	if !n.Started() {
		header, err := arrayfile.NPYHeader(c.DType, c.Shape)
		if err = cmp.Or(err, n.files.append(Output, header)); err != nil {
			return err
		}
	}
	return n.files.append(Output, c.Data)
}

func (n npy) finish() error {
	header, err := arrayfile.NPYHeader(n.state.Columns[0].DType, n.state.Columns[0].Shape)
	if err != nil {
		return err
	}
	f, err := n.files.open(Output)
	if err = cmp.Or(err, n.files.flush()); err == nil {
		_, err = f.file.WriteAt(header, 0)
	}
	return err
}

// npz keeps each array in a file of its own until the end, since a zip's entries are
// written one after another.
type npz struct{ *Sink }

const idsFile = "ids"

func arrayFile(i int) string { return "array-" + strconv.Itoa(i) }

func (z npz) encode(r *Result) error {
	for _, c := range r.Columns {
		switch {
		case c.Kind.isList():
			return errors.Errorf("an array cannot hold a list of %s for each row; write .parquet, .jsonl or .csv", c.Name)
		case c.Kind == Numbers:
			if _, err := arrayfile.NPYHeader(c.DType, c.Shape); err != nil {
				return z.Wrap(err)
			}
		}
	}
	r.encoded = r.encoded[:0]
	for _, id := range r.IDs {
		r.encoded = appendListed(r.encoded, id)
	}
	return checkIDName(z.IDName, r)
}

func (z npz) write(r *Result) error {
	for i, c := range r.Columns {
		data := c.Data
		for _, text := range c.Texts {
			data = appendListed(data, source.ID{Text: text})
		}
		if err := z.files.append(arrayFile(i), data); err != nil {
			return err
		}
	}
	return z.files.append(idsFile, r.encoded)
}

func (z npz) finish() error {
	out, err := z.files.open(Output)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(out)
	for i, l := range z.state.Columns {
		w, err := arrayfile.AddToNPZ(archive, l.Name)
		if err == nil && l.Kind == Numbers {
			err = z.copyArray(w, arrayFile(i), l)
		} else if err == nil {
			err = z.copyList(w, arrayFile(i), false)
		}
		if err != nil {
			return err
		}
	}
	if z.IDName != "" {
		w, err := arrayfile.AddToNPZ(archive, z.IDName)
		if err == nil {
			err = z.copyList(w, idsFile, true)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func (z npz) copyArray(w io.Writer, name string, l Layout) error {
	header, err := arrayfile.NPYHeader(l.DType, l.Shape)
	if err != nil {
		return err
	}
	data, err := z.files.read(name)
	if err == nil {
		_, err = io.Copy(w, io.MultiReader(bytes.NewReader(header), data))
	}
	return err
}
