package native

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The constants of cgo/libtorch_wrapper.h.
const (
	tagBits = 8
	tagMask = 1<<tagBits - 1
)

const (
	tagNone = iota
	tagDefault
	tagBool
	tagInt
	tagDouble
	tagComplex
	tagString
	tagDevice
	tagTensor
	tagObject
	tagList
	tagTuple
	tagRecord
	tagDict
	tagCount
)

const (
	statusOK = iota
	_        // NDT_FAILED
	statusOutOfMemory
	statusTooLarge
	statusCancelled
)

const (
	callTarget = iota
	callThreads
	callCancel
	callWords
)

// A value, here and in the packages above, is nil, a bool, int64, uint64, float64,
// complex128, string or tensor.DType, a []any of values, a tensor, or one of these types.
type (
	// Default stands for the default of the parameter that it is passed to.
	Default struct{}
	// CPU is the device.
	CPU struct{}
	// Object is a handle to a native thing that is not a tensor.
	Object Handle
	// Tuple is a tuple. Names is nil unless it is a named one.
	Tuple struct {
		Items []any
		Names []string
	}
	// Dict is a dict, in its own order.
	Dict struct{ Keys, Values []any }
)

// Release drops the reference, if there is one.
func (o Object) Release() {
	if o != 0 {
		release([]Handle{Handle(o)}) // Not a brief call: this may be a whole model.
	}
}

// Tensor is what a reply says about a tensor, apart from its shape.
type Tensor struct {
	Handle Handle
	Data   unsafe.Pointer // the elements, in C memory; nil unless they are contiguous
	DType  tensor.DType
}

// Request is a stream of values on its way to an entry.
type Request []uint64

func header(tag uint64, n int) uint64 { return tag | uint64(n)<<tagBits }

// BeginCall empties the request and starts one for the Call entry.
func (r *Request) BeginCall() { *r = append((*r)[:0], 0, 0, 0)[:callWords] }

// SetTarget says what a call runs.
func (r *Request) SetTarget(target Object) { (*r)[callTarget] = uint64(target) }

// SetThreads gives a call its threads. With 0 it is inline, and may fail with ErrTooLarge.
func (r *Request) SetThreads(n int) { (*r)[callThreads] = uint64(n) }

// Canceller returns a function that asks the running call to stop. Any goroutine may call it.
func (r *Request) Canceller() func() {
	flag := &(*r)[callCancel]
	return func() { atomic.StoreUint64(flag, 1) }
}

// Int appends an integer.
func (r *Request) Int(v int64) { *r = append(*r, tagInt, uint64(v)) }

// Float appends a real number.
func (r *Request) Float(v float64) { *r = append(*r, tagDouble, math.Float64bits(v)) }

// Bool appends a bool.
func (r *Request) Bool(v bool) {
	n := 0
	if v {
		n = 1
	}
	*r = append(*r, header(tagBool, n))
}

// Text appends a string.
func (r *Request) Text(v string) {
	*r = append(*r, header(tagString, len(v)))
	start := len(*r)
	*r = append(*r, make([]uint64, (len(v)+7)/8)...)
	copy(asBytes((*r)[start:]), v)
}

// Tensor appends a tensor, which must stay alive until the entry returns.
func (r *Request) Tensor(h Handle) { *r = append(*r, tagTensor, uint64(h)) }

// List starts a list, whose n items follow.
func (r *Request) List(n int) { *r = append(*r, header(tagList, n)) }

// Value appends any value, with a Handle for each tensor.
func (r *Request) Value(v any) { r.ValueWith(v, nil) }

// ValueWith is Value, and calls other to append whatever it does not know.
func (r *Request) ValueWith(v any, other func(any)) {
	switch v := v.(type) {
	case nil:
		*r = append(*r, tagNone)
	case Default:
		*r = append(*r, tagDefault)
	case CPU:
		*r = append(*r, tagDevice)
	case bool:
		r.Bool(v)
	case int64:
		r.Int(v)
	case uint64:
		*r = append(*r, header(tagInt, 1), v)
	case float64:
		r.Float(v)
	case complex128:
		*r = append(*r, tagComplex, math.Float64bits(real(v)), math.Float64bits(imag(v)))
	case string:
		r.Text(v)
	case tensor.DType:
		r.Int(v.ScalarType())
	case Handle:
		r.Tensor(v)
	case Object:
		*r = append(*r, tagObject, uint64(v))
	case []any:
		r.List(len(v))
		for _, item := range v {
			r.ValueWith(item, other)
		}
	case Tuple:
		*r = append(*r, header(tagTuple, len(v.Items)))
		for _, item := range v.Items {
			r.ValueWith(item, other)
		}
	case Dict:
		*r = append(*r, header(tagDict, len(v.Keys)))
		for i, key := range v.Keys {
			r.ValueWith(key, other)
			r.ValueWith(v.Values[i], other)
		}
	default:
		if other == nil {
			panic(fmt.Sprintf("ndtorch: a %T cannot be sent", v))
		}
		other(v)
	}
}

// Reply is a stream of values from an entry. Each method consumes one value,
// and panics if it is of another kind: the two sides are built from the same sources.
type Reply struct{ words []uint64 }

func asBytes(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

func (r *Reply) take(n int) []uint64 {
	taken := r.words[:n]
	r.words = r.words[n:]
	return taken
}

func (r *Reply) header(tag uint64) int {
	word := r.take(1)[0]
	if word&tagMask != tag {
		panic(fmt.Sprintf("ndtorch: wire tag %d where %d was expected", word&tagMask, tag))
	}
	return int(word >> tagBits)
}

func (r *Reply) payload(tag uint64) uint64 {
	r.header(tag)
	return r.take(1)[0]
}

// More reports whether any value is left.
func (r *Reply) More() bool { return len(r.words) > 0 }

// IsTensor reports whether the next value is a tensor.
func (r *Reply) IsTensor() bool { return r.More() && r.words[0]&tagMask == tagTensor }

// Int reads an integer.
func (r *Reply) Int() int64 { return int64(r.payload(tagInt)) }

// Float reads a real number.
func (r *Reply) Float() float64 { return math.Float64frombits(r.payload(tagDouble)) }

// Bool reads a bool.
func (r *Reply) Bool() bool { return r.header(tagBool) != 0 }

// Object reads a handle to an object.
func (r *Reply) Object() Object { return Object(r.payload(tagObject)) }

// List reads the start of a list, and returns how many items follow.
func (r *Reply) List() int { return r.header(tagList) }

// Text reads a string.
func (r *Reply) Text() string {
	n := r.header(tagString)
	return string(asBytes(r.take((n + 7) / 8))[:n])
}

// Tensor reads a tensor, and appends its sizes to shape.
func (r *Reply) Tensor(shape []int) (Tensor, []int) {
	words := r.take(3 + r.header(tagTensor))
	for _, size := range words[3:] {
		shape = append(shape, int(size))
	}
	return Tensor{
		Handle: Handle(words[0]),
		DType:  tensor.DTypeOf(int64(words[1])),
		Data:   *(*unsafe.Pointer)(unsafe.Pointer(&words[2])),
	}, shape
}

// Value reads any value. It calls readTensor for each tensor in it.
func (r *Reply) Value(readTensor func(*Reply) any) any {
	switch tag := r.words[0] & tagMask; tag {
	case tagBool:
		return r.Bool()
	case tagInt:
		if r.words[0] == header(tagInt, 1) {
			return r.payload(tagInt)
		}
		return r.Int()
	case tagDouble:
		return r.Float()
	case tagComplex:
		words := r.take(3)
		return complex(math.Float64frombits(words[1]), math.Float64frombits(words[2]))
	case tagString:
		return r.Text()
	case tagTensor:
		return readTensor(r)
	case tagObject:
		return r.Object()
	case tagList, tagTuple, tagRecord:
		items := make([]any, r.header(tag))
		var names []string
		for i := range items {
			if tag == tagRecord {
				names = append(names, r.Text())
			}
			items[i] = r.Value(readTensor)
		}
		if tag == tagList {
			return items
		}
		return Tuple{Items: items, Names: names}
	case tagDict:
		var dict Dict
		for range r.header(tag) {
			dict.Keys = append(dict.Keys, r.Value(readTensor))
			dict.Values = append(dict.Values, r.Value(readTensor))
		}
		return dict
	default:
		r.header(tagNone)
		return nil
	}
}
