package arrayfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

// pickledNumPy describes the NumPy arrays of a checkpoint, whose elements lie within its pickle.
type pickledNumPy struct {
	arrays map[*pickle.Object]Array // so that an array with two names has one Data
	bytes  int64
}

// numPyFunction returns the name within numpy.core, which NumPy 2 calls numpy._core, of what rebuilds o.
func numPyFunction(o *pickle.Object) string {
	for _, core := range []string{"numpy.core.", "numpy._core."} {
		if name, ok := strings.CutPrefix(o.Class, core); ok {
			return name
		}
	}
	return ""
}

func isNumPyArray(o *pickle.Object) bool {
	name := numPyFunction(o)
	return name == "multiarray._reconstruct" || name == "numeric._frombuffer"
}

var errPickledNumPy = lack("it is a NumPy array pickled in a form that is not known; save torch.from_numpy(array) instead")

func (n *pickledNumPy) array(o *pickle.Object) (*Array, error) {
	if a, ok := n.arrays[o]; ok {
		return &a, nil
	}
	var shape, dtype, elements any
	var fortran bool
	switch state, _ := o.State.(*pickle.List); {
	case state != nil && len(state.Items) == 5: // after a version
		shape, dtype, fortran, elements = state.Items[1], state.Items[2], state.Items[3] == true, state.Items[4]
	case len(o.Args) == 4 && (o.Args[3] == "C" || o.Args[3] == "F"): // pickle protocol 5
		elements, dtype, shape, fortran = o.Args[0], o.Args[1], o.Args[2], o.Args[3] == "F"
	}
	a := Array{Data: &Data{}}
	code, order := numPyType(dtype)
	if a.Shape = pickle.Sizes(shape); a.Shape == nil || code == "" {
		return nil, errPickledNumPy
	}
	if err := a.layOutNumPy(code, fortran); err != nil {
		return nil, err
	}
	switch elements := elements.(type) {
	case []byte:
		a.Data.at, a.Data.Size = bytes.NewReader(elements), int64(len(elements))
	case string: // from Python 2
		a.Data.at, a.Data.Size = strings.NewReader(elements), int64(len(elements))
	}
	if a.Data.at == nil || a.Data.Size != int64(a.Bytes()) {
		return nil, errPickledNumPy
	}
	if n.bytes += a.Data.Size; n.bytes > pickle.MaxBytes { // many arrays could name the same bytes
		return nil, errors.Errorf("the NumPy arrays take more than the limit of %d bytes", pickle.MaxBytes)
	}
	a.Data.bigEndian, n.arrays[o] = order == ">", a
	return &a, nil
}

// numPyType returns a pickled dtype's code and byte order, such as "f4" and "<", or empty strings.
func numPyType(v any) (code, order string) {
	dtype, _ := v.(*pickle.Object)
	if dtype == nil || dtype.Class != "numpy.dtype" || len(dtype.Args) == 0 {
		return "", ""
	}
	if state, _ := dtype.State.(*pickle.List); state != nil && len(state.Items) > 1 {
		code, _ = dtype.Args[0].(string)
		order, _ = state.Items[1].(string)
	}
	return code[:min(len(code), 40)], order
}

// numPyScalar returns the value of the NumPy scalars that serve as keys: labels, and thresholds.
func numPyScalar(o *pickle.Object) (value any, ok bool) {
	if numPyFunction(o) != "multiarray.scalar" || len(o.Args) != 2 {
		return nil, false
	}
	code, order := numPyType(o.Args[0])
	data, _ := o.Args[1].([]byte)
	if code == "" || order == ">" || len(data) > 4*MaxNameBytes {
		return nil, false
	}
	var word [8]byte
	copy(word[:], data)
	bits, unused := binary.LittleEndian.Uint64(word[:]), 64-8*min(len(data), 8)
	switch {
	case code[0] == 'i':
		return int64(bits) << unused >> unused, true
	case code[0] == 'u':
		return int64(bits), bits <= math.MaxInt64
	case code == "f4":
		return float64(math.Float32frombits(uint32(bits))), true
	case code == "f8":
		return math.Float64frombits(bits), true
	case code[0] == 'U':
		runes := make([]rune, len(data)/4)
		_, err := binary.Decode(data, binary.LittleEndian, runes)
		return string(runes), err == nil
	}
	return nil, false
}
