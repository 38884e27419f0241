package arrayfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

const (
	pickleProto = 0x80
	legacyMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
)

// indexCheckpoint reads what torch.save writes: data.pkl, and an entry for each storage.
func indexCheckpoint(z *archive.Archive) ([]*Array, error) {
	data, err := z.Entry(z.Root() + "data.pkl").Bytes(pickle.MaxBytes)
	if err != nil {
		return nil, err
	}
	root, err := pickle.Decode(data)
	if err != nil {
		return nil, err
	}
	c, err := flatten(root)
	if err != nil {
		return nil, err
	}
	var order []byte
	if e := z.Entry(z.Root() + "byteorder"); e != nil {
		if order, err = e.Bytes(16); err != nil {
			return nil, err
		}
	}
	for key, s := range c.storages {
		e := z.Entry(z.Root() + "data/" + key)
		if e == nil || e.Size != s.Size {
			return nil, errors.Errorf("the checkpoint is damaged: storage %q is missing, or is not %d bytes long", key, s.Size)
		}
		s.entry, s.bigEndian = e, string(order) == "big"
	}
	return c.arrays, nil
}

// indexLegacyCheckpoint reads the format from before PyTorch 1.6, in which much is
// still published: five pickles, then each storage after its count of elements.
func indexLegacyCheckpoint(r io.ReaderAt, size int64) ([]*Array, error) {
	head := make([]byte, min(size, pickle.MaxBytes))
	if err := readAt(r, head, 0); err != nil {
		return nil, err
	}
	var pickles [5]any // magic, version, platform, content, storage keys
	rest := head
	for i := range pickles {
		var err error
		if pickles[i], rest, err = pickle.Next(rest); err != nil {
			return nil, err
		}
	}
	c, err := flatten(pickles[3])
	if err != nil {
		return nil, err
	}
	damaged := errors.New("the checkpoint is damaged: its storages do not match its tensors")
	keys, _ := pickles[4].(*pickle.List)
	if keys == nil || len(keys.Items) != len(c.storages) {
		return nil, damaged
	}
	next := int64(len(head) - len(rest))
	for _, item := range keys.Items {
		var count [8]byte
		if err := readAt(r, count[:], next); err != nil {
			return nil, err
		}
		next += int64(len(count))
		key, _ := item.(string)
		s := c.storages[key]
		if s == nil || s.at != nil || binary.LittleEndian.Uint64(count[:]) != uint64(s.Size/s.elementSize) {
			return nil, damaged
		}
		if s.Size > size-next {
			return nil, errors.New("the file is cut short; copy or download it again")
		}
		s.at, s.start = r, next
		next += s.Size
	}
	return c.arrays, nil
}

// checkpoint gathers the tensors in a pickle. Their Data is yet to be located.
type checkpoint struct {
	arrays   []*Array
	storages map[string]*storage
	objects  []*pickle.Object
	paths    []string // of the objects
	met      map[*pickle.Object]bool
}

type storage struct {
	Data
	elementSize int64
}

// flatten names each tensor by its path through dicts and lists, joined with dots.
func flatten(root any) (*checkpoint, error) {
	c := &checkpoint{storages: map[string]*storage{}, met: map[*pickle.Object]bool{}}
	if err := c.visit(root, nil); err != nil {
		return nil, err
	}
	i := pickle.FirstWithTensor(c.objects)
	if _, rootIsObject := root.(*pickle.Object); rootIsObject {
		i = 0
	}
	if i >= 0 {
		return nil, unreadable(c.paths[i], c.objects[i].Class)
	}
	return c, nil
}

func unreadable(path, class string) error {
	what := "this"
	if path != "" {
		what = fmt.Sprintf("%.200q", path)
	}
	switch {
	case strings.Contains(class, "_rebuild_sparse"):
		return errors.Errorf("%s is a sparse tensor; save tensor.to_dense() instead", what)
	case strings.Contains(class, "_rebuild_qtensor"):
		return errors.Errorf("%s is a quantized tensor; save tensor.dequantize() instead", what)
	case strings.Contains(class, "_rebuild_meta"):
		return errors.Errorf("%s was saved from the meta device, so it has no values", what)
	case strings.Contains(class, "_rebuild_"):
		return errors.Errorf("%s is a special kind of tensor (%.100q); save a plain CPU tensor instead", what, class)
	}
	return errors.Errorf("%s is a pickled Python object (%.100q), which only its own code can rebuild; for a model, save model.state_dict(), or use torch.export.save to run it", what, class)
}

func (c *checkpoint) visit(v any, path []byte) error {
	switch v := v.(type) {
	case *pickle.Tensor:
		return errors.Wrapf(c.add(v, string(path)), "tensor %.200q", path)
	case *pickle.Object:
		if strings.HasPrefix(v.Class, "torch._utils._rebuild") {
			return unreadable(string(path), v.Class)
		}
		if !c.met[v] {
			c.met[v] = true
			c.objects, c.paths = append(c.objects, v), append(c.paths, string(path[:min(len(path), 100)]))
		}
	case *pickle.List:
		for i, item := range v.Items {
			if err := c.visit(item, extend(path, int64(i))); err != nil {
				return err
			}
		}
	case *pickle.Dict:
		for i, item := range v.Values {
			if err := c.visit(item, extend(path, v.Keys[i])); err != nil {
				return err
			}
		}
	}
	return nil
}

// extend adds a key to a path, which it cuts just past the longest name allowed.
func extend(path []byte, key any) []byte {
	if len(path) > 0 {
		path = append(path, '.')
	}
	switch key := key.(type) {
	case string:
		path = append(path, key[:min(len(key), MaxNameBytes+1)]...)
	case int64, float64, bool:
		path = fmt.Append(path, key)
	default:
		path = append(path, '?')
	}
	return path[:min(len(path), MaxNameBytes+1)]
}

func (c *checkpoint) add(t *pickle.Tensor, name string) error {
	if len(c.arrays) == MaxArrays {
		return errTooManyArrays
	}
	if t.DType == 0 {
		return errors.Errorf("dtype %.40q is not supported", t.TypeName)
	}
	size, err := byteSize(t.DType, t.Shape)
	if err != nil {
		return err
	}
	s := c.storages[t.Storage.Key]
	if s == nil {
		s = &storage{Data{Size: t.Storage.Bytes}, int64(t.Storage.ElementSize())}
		c.storages[t.Storage.Key] = s
	}
	a := &Array{Name: name, View: t.View, Data: &s.Data}
	if size == s.Size && rowMajor(t.Shape, t.Strides) {
		a.Strides, a.Offset = nil, 0
	}
	c.arrays = append(c.arrays, a)
	return nil
}

func rowMajor(shape, strides []int) bool {
	want := 1
	for i := len(shape) - 1; i >= 0; i-- {
		if shape[i] > 1 && strides[i] != want {
			return false
		}
		want *= shape[i]
	}
	return true
}
