package arrayfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 64 << 10
)

var npyTypes = map[string]tensor.DType{
	"b1": tensor.Bool, "f2": tensor.Float16, "f4": tensor.Float32, "f8": tensor.Float64,
	"i1": tensor.Int8, "i2": tensor.Int16, "i4": tensor.Int32, "i8": tensor.Int64,
	"u1": tensor.Uint8, "u2": tensor.Uint16, "u4": tensor.Uint32, "u8": tensor.Uint64,
	"c8": tensor.Complex64, "c16": tensor.Complex128,
}

// The header is a Python dict literal with these three keys, in any order.
var (
	npyDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:\[|['"]([<>|=]?)([^'"]+)['"])`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// indexNPY describes the npy file in d, and narrows d to its elements.
func indexNPY(d *Data) (*Array, error) {
	r, err := d.open(0)
	if err != nil {
		return nil, err
	}
	header, length, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	d.start, d.Size = d.start+length, d.Size-length
	a := &Array{Data: d}
	if err := a.parseNPYHeader(header); err != nil {
		return nil, err
	}
	switch need, _ := byteSize(a.DType, a.Shape); {
	case need > d.Size:
		return nil, errors.Errorf("the file is cut short: %s of shape %v takes %d bytes, and %d are there; copy or download it again", a.DType, a.Shape, need, d.Size)
	case need < d.Size:
		return nil, errors.Errorf("%d bytes follow the %s array of shape %v: the header is damaged, or several arrays were saved to one file (use numpy.savez for that)", d.Size-need, a.DType, a.Shape)
	}
	return a, nil
}

// readNPYHeader returns the header's text, and the bytes before the elements.
func readNPYHeader(r io.Reader) (string, int64, error) {
	var lead [12]byte // magic, version, and a length of two or four bytes
	if err := readFull(r, lead[:10]); err != nil {
		return "", 0, err
	}
	used := int64(10)
	switch version := lead[6]; {
	case string(lead[:6]) != npyMagic:
		return "", 0, errors.New("this is not an npy file")
	case version == 2 || version == 3:
		used = 12
	case version != 1:
		return "", 0, errors.Errorf("npy format version %d is not supported", version)
	}
	if err := readFull(r, lead[10:used]); err != nil {
		return "", 0, err
	}
	length := binary.LittleEndian.Uint32(lead[8:])
	if length > maxNPYHeader {
		return "", 0, errors.Errorf("the npy header has %d bytes, past the limit of %d", length, maxNPYHeader)
	}
	header := make([]byte, length)
	err := readFull(r, header)
	return string(header), used + int64(length), err
}

func (a *Array) parseNPYHeader(header string) error {
	descr, order, shape := npyDescr.FindStringSubmatch(header), npyOrder.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return errors.Errorf("the npy header is damaged: %.120q", header)
	}
	for field := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 wrote 3L
		if err != nil {
			return errors.Errorf("the shape (%.120s) is impossible", shape[1])
		}
		a.Shape = append(a.Shape, n)
	}
	a.Data.bigEndian = descr[1] == ">"
	return a.layOutNumPy(descr[2], order[1] == "True")
}

// layOutNumPy completes an array that has its shape, from NumPy's code for its type, such as "f4".
func (a *Array) layOutNumPy(code string, fortran bool) error {
	rank := len(a.Shape)
	if err := a.parseNPYType(code); err != nil {
		return err
	}
	size, err := byteSize(a.DType, a.Shape)
	if err != nil {
		return err
	}
	if fortran && rank > 1 && size > 0 {
		a.Strides = make([]int, len(a.Shape))
		stride := 1
		if a.Text {
			a.Strides[rank], stride = 1, a.Shape[rank]
		}
		for i, n := range a.Shape[:rank] {
			a.Strides[i], stride = stride, stride*n
		}
	}
	return nil
}

func (a *Array) parseNPYType(name string) error {
	var ok bool
	if a.DType, ok = npyTypes[name]; ok {
		return nil
	}
	if name == "" {
		return lack("it is a structured array; save each field as an array of its own")
	}
	switch width, err := strconv.Atoi(name[1:]); {
	case name[0] == 'U' && err == nil:
		a.Text, a.DType, a.Shape = true, tensor.Uint32, append(a.Shape, width)
	case name[0] == 'S' && err == nil:
		a.Text, a.DType, a.Shape = true, tensor.Uint8, append(a.Shape, width)
	case name[0] == 'O':
		return lack("it is an array of pickled Python objects; convert it with astype before saving")
	case name == "V2": // all that NumPy writes for the bfloat16 of JAX and MLX
		return lack("its type is two bytes that NumPy has no name for, perhaps bfloat16; convert it with astype before saving, or save it as safetensors")
	default:
		return lack("NumPy's type %.40q has no PyTorch equivalent; convert it with astype before saving", name)
	}
	return nil
}

// NPYHeader returns what precedes a row-major array's elements in an npy file.
// Its length does not depend on shape[0], so it can be rewritten as rows are added.
func NPYHeader(t tensor.DType, shape []int) ([]byte, error) {
	if _, err := byteSize(tensor.Uint8, shape); err != nil {
		return nil, err
	}
	for name, code := range npyTypes {
		switch {
		case code != t:
		case t.Size() == 1:
			return npyHeader("|"+name, shape), nil
		default:
			return npyHeader("<"+name, shape), nil
		}
	}
	return nil, errors.Errorf("NumPy has no %s; convert the array to float32, or save it as safetensors", t)
}

// NPYTextHeader is NPYHeader for a list of strings, each as width UTF-32 characters.
func NPYTextHeader(count, width int) []byte {
	return npyHeader("<U"+strconv.Itoa(width), []int{count})
}

func npyHeader(descr string, shape []int) []byte {
	const align, growthDigits = 64, 21 // as in NumPy
	sizes, spare := make([]string, len(shape)), 0
	for i, n := range shape {
		sizes[i] = strconv.Itoa(n)
		spare = growthDigits - len(sizes[0])
	}
	tuple := strings.Join(sizes, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }%*s", descr, tuple, spare, "")
	lead := []byte(npyMagic + "\x01\x00")
	text += strings.Repeat(" ", align-(len(lead)+2+len(text)+1)%align) + "\n"
	return append(binary.LittleEndian.AppendUint16(lead, uint16(len(text))), text...)
}
