package arrayfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

const (
	maxSafetensorsHeader = 32 << 20
	maxSafetensorsEntry  = 16 << 10
	metadataKey          = "__metadata__"
)

var safetensorsTypes = map[string]tensor.DType{
	"BOOL": tensor.Bool, "F16": tensor.Float16, "BF16": tensor.BFloat16, "F32": tensor.Float32, "F64": tensor.Float64,
	"I8": tensor.Int8, "I16": tensor.Int16, "I32": tensor.Int32, "I64": tensor.Int64,
	"U8": tensor.Uint8, "U16": tensor.Uint16, "U32": tensor.Uint32, "U64": tensor.Uint64,
	"F8_E5M2": tensor.Float8E5M2, "F8_E4M3": tensor.Float8E4M3FN, "F8_E8M0": tensor.Float8E8M0FNU,
	"F8_E5M2FNUZ": tensor.Float8E5M2FNUZ, "F8_E4M3FNUZ": tensor.Float8E4M3FNUZ, "C64": tensor.Complex64,
}

type safetensorsEntry struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

func indexSafetensors(r io.ReaderAt, size int64) (*File, error) {
	var lead [8]byte
	if err := readAt(r, lead[:], 0); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(lead[:])) // Index saw that the rest is zero
	switch {
	case length > maxSafetensorsHeader:
		return nil, errors.Errorf("the safetensors header has %d bytes, past the limit of %d", length, maxSafetensorsHeader)
	case 8+length > size:
		return nil, errors.New("the file is cut short, within its header; copy or download it again")
	}
	header := make([]byte, length)
	if err := readAt(r, header, 8); err != nil {
		return nil, err
	}
	arrays, metadata, err := parseSafetensorsHeader(header)
	if err != nil {
		return nil, errors.Wrap(err, "safetensors header")
	}

	// The format allows no gaps or overlaps, so the arrays cannot outgrow the file.
	slices.SortStableFunc(arrays, func(a, b safetensor) int {
		return cmp.Or(cmp.Compare(a.Data.start, b.Data.start), cmp.Compare(a.Data.Size, b.Data.Size))
	})
	f, next := &File{Kind: Safetensors, Metadata: metadata}, 8+length
	for _, a := range arrays {
		a.Data.at, a.Data.start = r, a.Data.start+8+length
		if a.Data.start != next {
			return nil, errors.Errorf("the file is damaged: array %.200q overlaps another or leaves a gap", a.Name)
		}
		if a.Data.Size > size-next {
			return nil, errors.Errorf("the file is cut short: array %.200q takes %d bytes, and %d are there; copy or download it again", a.Name, a.Data.Size, size-next)
		}
		next += a.Data.Size
		if err := f.add(a.Name, a.Array, a.lacking); err != nil {
			return nil, err
		}
	}
	if next != size {
		return nil, errors.Errorf("the file is damaged: %d bytes follow its last array", size-next)
	}
	return f, nil
}

// safetensor is an array of a header. One of a type that we lack still has its place in the file.
type safetensor struct {
	*Array
	lacking error
}

// parseSafetensorsHeader goes key by key, since a map would hide a repeated name.
func parseSafetensorsHeader(header []byte) (arrays []safetensor, metadata map[string]string, _ error) {
	if !utf8.Valid(header) || !json.Valid(header) {
		return nil, nil, errors.New("it is not valid JSON")
	}
	d := json.NewDecoder(bytes.NewReader(header))
	if _, err := d.Token(); err != nil {
		return nil, nil, errors.WithStack(err)
	}
	for d.More() {
		key, err := d.Token()
		var value json.RawMessage
		if err == nil {
			err = d.Decode(&value)
		}
		if err != nil {
			return nil, nil, errors.WithStack(err)
		}
		if key == metadataKey {
			_ = json.Unmarshal(value, &metadata) // The arrays can be read whatever it holds.
			continue
		}
		name, _ := key.(string)
		a, err := parseSafetensorsEntry(name, value)
		if err != nil {
			return nil, nil, errors.Wrapf(err, "array %.200q", name)
		}
		if arrays = append(arrays, a); len(arrays) > MaxArrays {
			return nil, nil, errTooManyArrays
		}
	}
	return arrays, metadata, nil
}

func parseSafetensorsEntry(name string, value []byte) (safetensor, error) {
	if len(value) > maxSafetensorsEntry {
		return safetensor{}, errors.Errorf("its description is past the limit of %d bytes", maxSafetensorsEntry)
	}
	var e safetensorsEntry
	err := json.Unmarshal(value, &e)
	if err != nil || e.DType == "" || e.Shape == nil || len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
		return safetensor{}, errors.Errorf("its description is damaged: %.200q", value)
	}
	a := &Array{Name: name, Data: &Data{Size: e.Offsets[1] - e.Offsets[0], start: e.Offsets[0]}}
	a.DType, a.Shape = safetensorsTypes[e.DType], e.Shape
	if a.DType == 0 {
		return safetensor{a, lackDType(e.DType)}, nil
	}
	size, err := byteSize(a.DType, a.Shape)
	if err == nil && size != a.Data.Size {
		err = errors.Errorf("%s of shape %v takes %d bytes, but its offsets are %v", a.DType, a.Shape, size, e.Offsets)
	}
	return safetensor{Array: a}, err
}

// SafetensorsHeader returns what precedes the elements of the arrays. It sorts
// them into the order in which to write them: widest first, so that each is
// aligned for readers that map the file.
func SafetensorsHeader(arrays []*Array) ([]byte, error) {
	// transformers refuses a checkpoint that does not name its framework.
	return SafetensorsHeaderWith(map[string]string{"format": "pt"}, arrays)
}

// SafetensorsHeaderWith is [SafetensorsHeader] with other metadata.
func SafetensorsHeaderWith(metadata map[string]string, arrays []*Array) ([]byte, error) {
	slices.SortStableFunc(arrays, func(a, b *Array) int { return b.DType.Size() - a.DType.Size() })
	names := map[tensor.DType]string{}
	for name, t := range safetensorsTypes {
		names[t] = name
	}
	entries := map[string]any{metadataKey: metadata}
	var offset int64
	for _, a := range arrays {
		size, err := byteSize(a.DType, a.Shape)
		switch {
		case err != nil:
			return nil, errors.Wrapf(err, "array %q", a.Name)
		case names[a.DType] == "":
			return nil, errors.Errorf("array %q: safetensors has no %s; convert it, or save it as npz", a.Name, a.DType)
		case a.Name == metadataKey || !utf8.ValidString(a.Name):
			return nil, errors.Errorf("%q cannot name an array in a safetensors file", a.Name)
		}
		entries[a.Name] = safetensorsEntry{names[a.DType], append([]int{}, a.Shape...), []int64{offset, offset + size}}
		offset += size
	}
	text, err := json.Marshal(entries)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	text = append(text, "       "[:-len(text)&7]...)
	if len(text) > maxSafetensorsHeader {
		return nil, errors.Errorf("the safetensors header would have %d bytes, past the limit of %d", len(text), maxSafetensorsHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
