package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Storage is an empty file that can be written and read back.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// QuantizedWriter writes a file of quantized weights. Its tensors may come in any order.
type QuantizedWriter struct {
	file Storage
	layout
	unwritten map[string]layout // where each tensor lies
}

// NewWriter writes the header for the rounded weights, and for those that are kept in these types.
func (q *Quantization) NewWriter(file Storage, kept map[string]tensor.Type) (*QuantizedWriter, error) {
	arrays, dataBytes, err := q.arrays(kept)
	if err != nil {
		return nil, err
	}
	// The header puts the widest types first, so as bytes the checksums stay last.
	sums := tensor.Type{DType: tensor.Uint8, Shape: []int{int(layout{end: dataBytes}.count()), checksumBytes}}
	arrays = append(arrays, &arrayfile.Array{Name: checksumsName, View: tensor.View{Type: sums}})
	header, err := arrayfile.SafetensorsHeaderWith(q.metadata(), arrays)
	if err != nil {
		return nil, err
	}
	start := int64(len(header))
	w := &QuantizedWriter{file: file, layout: layout{start, start}, unwritten: map[string]layout{}}
	for _, a := range arrays[:len(arrays)-1] {
		if _, isEmpty := q.Rounded[a.Name]; !isEmpty {
			w.unwritten[a.Name] = layout{w.end, w.end + int64(a.Bytes())}
		}
		w.end += int64(a.Bytes())
	}
	_, err = file.WriteAt(header, 0)
	return w, errors.WithStack(err)
}

func (q *Quantization) arrays(kept map[string]tensor.Type) (arrays []*arrayfile.Array, bytes int64, _ error) {
	types := maps.Clone(kept)
	for name, matrix := range q.Rounded {
		parts, err := matrix.parts(name)
		if err != nil {
			return nil, 0, err
		}
		maps.Copy(types, parts)
		// If the file is renamed, transformers makes up any weight that is missing, but refuses one of the wrong shape.
		types[name] = tensor.Type{DType: tensor.Float32, Shape: []int{0}}
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		arrays = append(arrays, &arrayfile.Array{Name: name, View: tensor.View{Type: types[name]}})
		bytes += int64(types[name].Bytes())
	}
	return arrays, bytes, nil
}

func (q *Quantization) metadata() map[string]string {
	text := func(plain any) string {
		encoded, _ := json.Marshal(plain) // Strings and numbers cannot fail.
		return string(encoded)
	}
	metadata := map[string]string{
		"format": quantizedFormat, "version": strconv.Itoa(QuantizedVersion), "precision": string(q.Precision), "rounded": text(q.Rounded),
	}
	if q.Adapter != nil {
		metadata["adapter"] = text(q.Adapter)
	}
	return metadata
}

// Write writes all of one tensor.
func (w *QuantizedWriter) Write(name string, data []byte) error {
	place, ok := w.unwritten[name]
	if !ok || place.end-place.start != int64(len(data)) {
		return errors.Errorf("the header has no place for the %d bytes of %q", len(data), name)
	}
	delete(w.unwritten, name)
	_, err := w.file.WriteAt(data, place.start)
	return errors.WithStack(err)
}

// Finish writes the checksums, once every tensor is there.
func (w *QuantizedWriter) Finish() error {
	if len(w.unwritten) > 0 {
		return errors.Errorf("the tensors %.200q were not written", slices.Sorted(maps.Keys(w.unwritten)))
	}
	var sums []byte
	buffer := make([]byte, blockBytes)
	for block := range w.count() {
		sum, err := w.sum(w.file, block, buffer)
		if err != nil {
			return err
		}
		sums = binary.LittleEndian.AppendUint32(sums, sum)
	}
	_, err := w.file.WriteAt(sums, w.end)
	return errors.WithStack(err)
}
