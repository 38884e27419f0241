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
// A lone npy array or saved tensor is named "". A tensor in nested dicts or lists is
// named by its path, as in "model.fc.weight" or "optimizer.state.0.step", and a
// checkpoint's other values are left out. So are an npz file's arrays of strings,
// with a logged warning. Tensors that shared memory when saved still do.
func Load(m *ndarray.NDManager, path string) (map[string]*ndarray.NDArray, error) {
	f, size, err := arrayfile.Open(path)
	if err != nil {
		return nil, errors.Wrapf(err, "arrayio: load %q", path)
	}
	defer func() { _ = f.Close() }()
	arrays, err := read(m, f, size)
	return arrays, errors.Wrapf(err, "arrayio: load %q", path)
}

// Read is [Load] for the first size bytes of r.
func Read(m *ndarray.NDManager, r io.ReaderAt, size int64) (map[string]*ndarray.NDArray, error) {
	if r == nil {
		return nil, errors.New("arrayio: read: the reader is nil")
	}
	arrays, err := read(m, r, size)
	return arrays, errors.Wrap(err, "arrayio: read")
}

var errText = errors.New("it holds text, and arrays hold only numbers")

func read(m *ndarray.NDManager, r io.ReaderAt, size int64) (map[string]*ndarray.NDArray, error) {
	file, err := arrayfile.Index(r, size)
	if err != nil {
		return nil, err
	}
	arrays := make(map[string]*ndarray.NDArray, len(file.Arrays))
	err = m.Scope(func(scope *ndarray.NDManager) error {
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
