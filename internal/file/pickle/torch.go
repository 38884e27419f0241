package pickle

import (
	"math"
	"strings"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Storage names bytes that lie outside the pickle. Tensors that share memory
// have the same *Storage.
type Storage struct {
	Key    string // in a zip, the entry is "<folder>/<Key>"
	Device string // where it was when saved, such as "cpu" or "cuda:0"
	Bytes  int64  // as the pickle claims: compare it with the entry's size

	element element
}

// Tensor describes a dense tensor. Decode has checked that each of its elements
// lies within Storage.Bytes.
type Tensor struct {
	tensor.View
	TypeName string // PyTorch's name for the element type; DType is zero if we lack that type
	Storage  *Storage
}

// ElementSize is the size of the elements that s was saved as: 1 for an untyped storage.
func (s *Storage) ElementSize() int { return int(s.element.size) }

// Tensor returns the tensor of all the elements of s.
func (s *Storage) Tensor() *Tensor {
	t := &Tensor{TypeName: s.element.dtype, Storage: s}
	t.DType, _ = tensor.ParseDType(t.TypeName)
	t.Shape, t.Strides = []int{int(s.Bytes / s.element.size)}, []int{1}
	return t
}

type element struct {
	dtype string
	size  int64
}

var storageElements = map[string]element{
	"BoolStorage": {"bool", 1}, "ByteStorage": {"uint8", 1}, "UntypedStorage": {"uint8", 1},
	"CharStorage": {"int8", 1}, "ShortStorage": {"int16", 2}, "IntStorage": {"int32", 4}, "LongStorage": {"int64", 8},
	"HalfStorage": {"float16", 2}, "BFloat16Storage": {"bfloat16", 2},
	"FloatStorage": {"float32", 4}, "DoubleStorage": {"float64", 8},
	"ComplexFloatStorage": {"complex64", 8}, "ComplexDoubleStorage": {"complex128", 16},
	"QInt8Storage": {"qint8", 1}, "QUInt8Storage": {"quint8", 1}, "QInt32Storage": {"qint32", 4},
	"QUInt4x2Storage": {"quint4x2", 1}, "QUInt2x4Storage": {"quint2x4", 1},
}

// untypedSizes has the dtypes wider than a byte that have no storage class.
var untypedSizes = map[string]int64{"uint16": 2, "uint32": 4, "uint64": 8, "complex32": 4, "bits16": 2}

// storage reads a persistent id: ("storage", class, key, device, elements).
func (d *decoder) storage(id any) any {
	f, _ := id.(*List)
	if f == nil || len(f.Items) < 5 || f.Items[0] != "storage" {
		// The format before PyTorch 1.6 also keeps a module's source this way.
		if f != nil && len(f.Items) > 1 && f.Items[0] == "module" {
			return f.Items[1]
		}
		d.fail("it refers to outside data that is not a tensor's storage")
		return nil
	}
	class := className(f.Items[1])
	elem, known := storageElements[class[strings.LastIndexByte(class, '.')+1:]]
	key, named := f.Items[2].(string)
	device, _ := f.Items[3].(string)
	count, counted := f.Items[4].(int64)
	isView := len(f.Items) > 5 && f.Items[5] != nil
	if !known || !named || len(key) > maxName || !counted || isView || count < 0 || count > math.MaxInt64/elem.size {
		d.fail("a storage of class %.100q is damaged or not supported", class)
		return nil
	}
	s := &Storage{Key: key, Device: device, Bytes: count * elem.size, element: elem}
	first := d.storages[key]
	switch {
	case first == nil:
		d.storages[key] = s
	case first.Bytes != s.Bytes:
		d.fail("storage %q has two sizes", key)
	case first.element == elem:
		return first
	}
	return s
}

func className(v any) string {
	if o, ok := v.(*Object); ok {
		return o.Class
	}
	return ""
}

// call stands in for the few functions that rebuild tensors and containers. Any
// other call yields an Object.
func (d *decoder) call(function, arguments any) any {
	tuple, ok := arguments.(*List)
	if !ok {
		d.fail("a call's arguments are not a tuple")
		return nil
	}
	class, args := className(function), tuple.Items
	var state any
	if strings.Contains(class, "tensor._rebuild_from_type") && len(args) == 4 { // a tensor with attributes
		if inner, ok := args[2].(*List); ok {
			class, args, state = className(args[0]), inner.Items, args[3]
		}
	}
	switch class {
	case "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2":
		return d.tensor(args, false)
	case "torch._utils._rebuild_tensor_v3":
		return d.tensor(args, true)
	case "collections.OrderedDict", "collections.defaultdict":
		return d.dict(args)
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.Size",
		"torch._utils._rebuild_device_tensor_from_cpu_tensor",
		"torch.jit._pickle.restore_type_tag", "torch.jit._pickle.build_intlist", "torch.jit._pickle.build_doublelist",
		"torch.jit._pickle.build_boollist", "torch.jit._pickle.build_tensorlist":
		if len(args) > 0 {
			return args[0]
		}
	case "_codecs.encode":
		if len(args) == 2 && args[1] == "latin1" {
			text, _ := args[0].(string)
			return d.latin1(text)
		}
	case "__builtin__.bytes", "builtins.bytes":
		if len(args) == 0 {
			return []byte{}
		}
	}
	return &Object{Class: class, Args: args, State: state}
}

// dict makes an empty dict, which later instructions fill; but Python 2 passed
// an OrderedDict its pairs.
func (d *decoder) dict(args []any) any {
	dict := &Dict{}
	if len(args) == 0 {
		return dict
	}
	if pairs, ok := args[0].(*List); ok {
		for _, item := range pairs.Items {
			pair, ok := item.(*List)
			if !ok || len(pair.Items) != 2 {
				d.fail("an OrderedDict is damaged")
				return nil
			}
			dict.Keys, dict.Values = append(dict.Keys, pair.Items[0]), append(dict.Values, pair.Items[1])
		}
		pairs.Items = nil // or one long list could be copied by every instruction
	}
	return dict
}

// tensor reads (storage, offset, shape, strides, requires_grad, hooks[, dtype][, flags]).
func (d *decoder) tensor(args []any, hasDType bool) any {
	var f [8]any
	copy(f[:], args)
	storage, _ := f[0].(*Storage)
	offset, hasOffset := f[1].(int64)
	shape, strides := Sizes(f[2]), Sizes(f[3])
	if storage == nil || !hasOffset || offset < 0 || shape == nil || strides == nil || len(shape) != len(strides) {
		d.fail("a tensor's description is damaged, or has more than %d dimensions", tensor.MaxRank)
		return nil
	}
	elem, flags := storage.element, f[6]
	if hasDType {
		elem.dtype, flags = strings.TrimPrefix(className(f[6]), "torch."), f[7]
		elem.size = elementSize(elem.dtype)
	}
	t := &Tensor{TypeName: elem.dtype, Storage: storage}
	t.DType, _ = tensor.ParseDType(elem.dtype)
	t.Shape, t.Strides, t.Offset = shape, strides, int(offset)
	if flags, ok := flags.(*Dict); ok {
		for i, key := range flags.Keys[:min(len(flags.Keys), 2)] {
			t.Conj = t.Conj || key == "conj" && flags.Values[i] == true
			t.Neg = t.Neg || key == "neg" && flags.Values[i] == true
		}
	}
	if !t.fits(storage.Bytes / elem.size) {
		d.fail("a tensor of shape %v reaches past the %d bytes of its storage", shape, storage.Bytes)
	}
	return t
}

func elementSize(dtype string) int64 {
	for _, e := range storageElements {
		if e.dtype == dtype {
			return e.size
		}
	}
	return max(untypedSizes[dtype], 1)
}

// Sizes returns nil unless v is a short list of integers, none negative.
func Sizes(v any) []int {
	list, ok := v.(*List)
	if !ok || len(list.Items) > tensor.MaxRank {
		return nil
	}
	out := make([]int, len(list.Items))
	for i, item := range list.Items {
		n, ok := item.(int64)
		if !ok || n < 0 {
			return nil
		}
		out[i] = int(n)
	}
	return out
}

func (t *Tensor) fits(elements int64) bool {
	room := elements - 1 - int64(t.Offset)
	fits := room >= 0
	for i, size := range t.Shape {
		if size == 0 {
			return true
		}
		steps, stride := int64(size-1), int64(t.Strides[i])
		if stride > 0 && steps > room/stride {
			fits = false
		}
		room -= steps * stride
	}
	return fits
}
