package sink

import (
	"archive/zip"
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/rows"
)

type npy struct {
	file   *os.File
	writer *arrayfile.NPYWriter
}

func (*npy) encode(r *Result) error {
	if len(r.Outputs) != 1 {
		return errors.Errorf("an npy file holds one array, and the model returns %s; write .npz, or choose one with --select", describe(r.Outputs))
	}
	return nil
}

func (n *npy) write(r *Result) error { return n.append(r.Outputs[0]) }

func (n *npy) append(o rows.Output) (err error) {
	if n.writer == nil {
		shape := slices.Clone(o.Shape)
		clear(shape[:min(1, len(shape))])
		if n.writer, err = arrayfile.NewNPYWriter(n.file, o.DType, shape); err != nil {
			return err
		}
	}
	return n.writer.Append(o.Data, o.Rows())
}

func (n *npy) finish() error { return n.writer.Finish() }
func (*npy) close()          {}

// npz keeps each array in a scratch file until the end, since a zip's entries are
// written one after another.
type npz struct {
	file   *os.File
	idName string
	names  []string
	arrays []*npy
	ids    *idList
}

func (z *npz) encode(r *Result) error { return checkIDName(z.idName, r) }

func checkIDName(name string, r *Result) error {
	if slices.ContainsFunc(r.Outputs, func(o rows.Output) bool { return o.Name == name }) {
		return errors.Errorf("the id and one of the model's outputs are both named %q", name)
	}
	return nil
}

func (z *npz) scratch() (*os.File, error) { return atomicfile.Scratch(filepath.Dir(z.file.Name())) }

func (z *npz) write(r *Result) error {
	for i, o := range r.Outputs {
		if i == len(z.arrays) {
			f, err := z.scratch()
			if err != nil {
				return err
			}
			z.names, z.arrays = append(z.names, o.Name), append(z.arrays, &npy{file: f})
		}
		if err := z.arrays[i].append(o); err != nil {
			return err
		}
	}
	if z.idName == "" {
		return nil
	}
	if z.ids == nil {
		f, err := z.scratch()
		if err != nil {
			return err
		}
		z.ids = newIDList(f)
	}
	return z.ids.add(r.IDs)
}

func (z *npz) finish() error {
	buffer := bufio.NewWriterSize(z.file, 256<<10)
	archive := zip.NewWriter(buffer)
	for i, array := range z.arrays {
		if err := array.finish(); err != nil {
			return err
		}
		w, err := arrayfile.AddToNPZ(archive, z.names[i])
		if err != nil {
			return err
		}
		if _, err := io.Copy(w, array.file); err != nil {
			return err
		}
	}
	if z.ids != nil {
		w, err := arrayfile.AddToNPZ(archive, z.idName)
		if err == nil {
			err = z.ids.writeNPY(w)
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffer.Flush()
}

func (z *npz) close() {
	for _, array := range z.arrays {
		_ = array.file.Close()
	}
	if z.ids != nil {
		_ = z.ids.file.Close()
	}
}
