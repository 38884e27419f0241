package arrayio

import (
	"io"
	"log/slog"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Load reads the arrays in a file into m. The kind is read from the content. After
// an error, m holds nothing new.
//
// Given the index of a sharded checkpoint, such as model.safetensors.index.json, it
// reads all the shards.
//
// A lone npy array or saved tensor is named "". A tensor or NumPy array in nested dicts,
// lists or objects is named by its path, as in "model.fc.weight" or
// "optimizer.state.0.step", and a checkpoint's other values are left out. Tensors that
// shared memory when saved still do.
//
// An array that cannot be an NDArray, such as one of strings or a sparse tensor, is left
// out with a warning through [slog]. If the file has no other array, that is an error.
func Load(m *ndarray.NDManager, path string) (map[string]*ndarray.NDArray, error) {
	file, err := arrayfile.IndexPath(path)
	if err != nil {
		return nil, errors.Wrapf(err, "arrayio: load %q", path)
	}
	defer file.Close()
	arrays, err := read(m, file)
	return arrays, errors.Wrapf(err, "arrayio: load %q", path)
}

// Read is [Load] for the first size bytes of r. It cannot follow an index to its shards.
func Read(m *ndarray.NDManager, r io.ReaderAt, size int64) (map[string]*ndarray.NDArray, error) {
	if r == nil {
		return nil, errors.New("arrayio: read: the reader is nil")
	}
	file, err := arrayfile.Index(r, size)
	if err != nil {
		return nil, errors.Wrap(err, "arrayio: read")
	}
	arrays, err := read(m, file)
	return arrays, errors.Wrap(err, "arrayio: read")
}

var errText = errors.New("it holds text, and arrays hold only numbers")

func read(m *ndarray.NDManager, file *arrayfile.File) (map[string]*ndarray.NDArray, error) {
	for _, out := range file.LeftOut {
		slog.Warn("arrayio: left out a part of the file", "name", out.Name, "why", out.Why.Error())
	}
	arrays := make(map[string]*ndarray.NDArray, len(file.Arrays))
	err := m.Scope(func(scope *ndarray.NDManager) error {
		l := loader{scope, map[storageKey]*ndarray.NDArray{}}
		for _, a := range file.Arrays {
			if a.Text && len(file.Arrays) == 1 {
				return errText
			}
			if a.Text {
				slog.Warn("arrayio: left out an array of text", "name", a.Name)
				continue
			}
			loaded, err := l.load(a)
			if err != nil {
				return errors.Wrapf(err, "array %q", a.Name)
			}
			arrays[a.Name] = loaded
		}
		for name, a := range arrays {
			arrays[name] = m.Share(a)
			if err := arrays[name].Err(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return arrays, nil
}

// loader reads each run of bytes once, and makes arrays as views of it.
type loader struct {
	m        *ndarray.NDManager
	storages map[storageKey]*ndarray.NDArray
}

type storageKey struct {
	data      *arrayfile.Data
	dtype     tensor.DType
	conj, neg bool
}

func (l loader) load(a *arrayfile.Array) (*ndarray.NDArray, error) {
	key := storageKey{a.Data, a.DType, a.Conj, a.Neg}
	if l.storages[key] == nil {
		flat, err := l.storage(key)
		if err != nil {
			return nil, err
		}
		l.storages[key] = flat
	}
	if a.Strides == nil {
		return l.call("aten::view", l.storages[key], a.Shape)
	}
	return l.call("aten::as_strided", l.storages[key], a.Shape, a.Strides, a.Offset)
}

func (l loader) storage(key storageKey) (*ndarray.NDArray, error) {
	if err := key.data.Vouch(); err != nil {
		return nil, err
	}
	shape := []int{int(key.data.Size) / key.dtype.Size()}
	flat := ndarray.BuildBytes(l.m, ndarray.DType(key.dtype.String()), shape, func(dst []byte) error {
		return key.data.ReadInto(dst, key.dtype)
	})
	err := flat.Err()
	if key.conj && err == nil {
		flat, err = l.call("aten::conj_physical", flat)
	}
	if key.neg && err == nil {
		flat, err = l.call("aten::neg", flat)
	}
	return flat, err
}

func (l loader) call(op string, args ...any) (*ndarray.NDArray, error) {
	results, err := l.m.Call(op, args...)
	if err != nil {
		return nil, err
	}
	return results[0].(*ndarray.NDArray), nil
}
