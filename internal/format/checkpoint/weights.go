package checkpoint

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/pkg/errors"
	"github.com/x448/float16"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// weightFiles are in the order that transformers tries them.
var weightFiles = []string{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}

// Weights lists the folder's weights by name. Those of any float type are read as float32.
func (f *Folder) Weights() (map[string]*graph.Value, error) {
	i := slices.IndexFunc(weightFiles, f.Has)
	if i < 0 {
		return nil, errors.Errorf("the folder has no weights; it needs one of %q", weightFiles)
	}
	r, size, err := f.Open(weightFiles[i])
	if err != nil {
		return nil, err
	}
	file, err := arrayfile.IndexWith(r, size, f.Open)
	if err != nil {
		return nil, errors.WithMessage(err, weightFiles[i])
	}
	type stored struct {
		data  *arrayfile.Data
		dtype tensor.DType
	}
	weights, storages := map[string]*graph.Value{}, map[stored]*graph.Storage{}
	for _, a := range file.Arrays {
		if err := a.Data.Vouch(); err != nil {
			return nil, errors.WithMessage(err, weightFiles[i])
		}
		key, view := stored{a.Data, a.DType}, a.View
		if storages[key] == nil {
			storages[key] = storageOf(a.Data, a.DType)
		}
		if toFloat32[a.DType] != nil {
			view.DType = tensor.Float32
		}
		weights[a.Name] = graph.NewWeight(a.Name, view, storages[key])
	}
	return weights, nil
}

var toFloat32 = map[tensor.DType]func([]byte) float32{
	tensor.Float16:  func(b []byte) float32 { return float16.Frombits(binary.NativeEndian.Uint16(b)).Float32() },
	tensor.BFloat16: func(b []byte) float32 { return math.Float32frombits(uint32(binary.NativeEndian.Uint16(b)) << 16) },
	tensor.Float64:  func(b []byte) float32 { return float32(math.Float64frombits(binary.NativeEndian.Uint64(b))) },
}

func storageOf(data *arrayfile.Data, dtype tensor.DType) *graph.Storage {
	convert, size := toFloat32[dtype], dtype.Size()
	if convert == nil {
		return &graph.Storage{Size: data.Size, Read: func(dst []byte) error { return data.ReadInto(dst, dtype) }}
	}
	return &graph.Storage{Size: data.Size / int64(size) * 4, Read: func(dst []byte) error {
		// Narrower elements wait at the end of dst, where each is read before it is overwritten.
		var raw []byte
		if count := len(dst) / 4; size < 4 {
			raw = dst[len(dst)-count*size:]
		} else {
			raw = make([]byte, count*size)
		}
		err := data.ReadInto(raw, dtype)
		for i := range len(dst) / 4 {
			binary.NativeEndian.PutUint32(dst[4*i:], math.Float32bits(convert(raw[size*i:])))
		}
		return err
	}}
}
