package arrayio

import (
	"archive/zip"
	"bufio"
	"io"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Save writes arrays to a file, in the [Format] that its extension names. The file
// appears whole or not at all: after an error, what was at path is still there.
func Save(path string, arrays map[string]*ndarray.NDArray) error {
	return errors.Wrapf(save(path, arrays), "arrayio: save %q", path)
}

func save(path string, arrays map[string]*ndarray.NDArray) error {
	f, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if err := write(f, formatOf(path), arrays); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// Write writes arrays to w. Equal arrays give equal bytes.
func Write(w io.Writer, format Format, arrays map[string]*ndarray.NDArray) error {
	if w == nil {
		return errors.New("arrayio: write: the writer is nil")
	}
	return errors.Wrap(write(w, format, arrays), "arrayio: write")
}

func write(w io.Writer, format Format, arrays map[string]*ndarray.NDArray) error {
	if err := format.check(); err != nil {
		return err
	}
	list, err := describe(arrays)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(w)
	switch {
	case format == Safetensors:
		err = writeSafetensors(buffer, list, arrays)
	case format == NPZ:
		err = writeNPZ(buffer, list, arrays)
	case len(list) == 1:
		err = writeNPY(buffer, list[0], arrays[list[0].Name])
	default:
		err = errors.Errorf("an npy file holds one array, not %d; use npz or safetensors", len(list))
	}
	if err != nil {
		return err
	}
	return buffer.Flush()
}

// describe lists the arrays by name, and refuses what Load would.
func describe(arrays map[string]*ndarray.NDArray) ([]*arrayfile.Array, error) {
	if len(arrays) > arrayfile.MaxArrays {
		return nil, errors.Errorf("%d arrays are past the limit of %d in a file", len(arrays), arrayfile.MaxArrays)
	}
	list := make([]*arrayfile.Array, 0, len(arrays))
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		if len(name) > arrayfile.MaxNameBytes {
			return nil, errors.Errorf("the name %.40q... is past the limit of %d bytes", name, arrayfile.MaxNameBytes)
		}
		a := arrays[name]
		list = append(list, &arrayfile.Array{Name: name, View: tensor.View{Type: (*core.Array)(a).Type()}})
		if err := a.Err(); err != nil { // last, so that it sees a Close that raced with the above
			return nil, errors.Wrapf(err, "array %q", name)
		}
	}
	return list, nil
}

func writeNPY(w io.Writer, about *arrayfile.Array, a *ndarray.NDArray) error {
	header, err := arrayfile.NPYHeader(about.DType, about.Shape)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	return writeElements(w, a)
}

func writeNPZ(w io.Writer, list []*arrayfile.Array, arrays map[string]*ndarray.NDArray) error {
	z := zip.NewWriter(w)
	for _, about := range list {
		entry, err := arrayfile.AddToNPZ(z, about.Name)
		if err == nil {
			err = writeNPY(entry, about, arrays[about.Name])
		}
		if err != nil {
			return errors.Wrapf(err, "array %q", about.Name)
		}
	}
	return z.Close()
}

func writeSafetensors(w io.Writer, list []*arrayfile.Array, arrays map[string]*ndarray.NDArray) error {
	header, err := arrayfile.SafetensorsHeader(list)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, about := range list {
		if err := writeElements(w, arrays[about.Name]); err != nil {
			return errors.Wrapf(err, "array %q", about.Name)
		}
	}
	return nil
}

func writeElements(w io.Writer, a *ndarray.NDArray) error {
	return ndarray.ViewBytes(a, func(data []byte) error {
		_, err := w.Write(data)
		return err
	})
}
