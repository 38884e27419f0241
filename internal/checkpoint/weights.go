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

// toFloat32 converts elements in order, so the raw ones may lie at the end of dst.
var toFloat32 = map[tensor.DType]func(dst, raw []byte){
	tensor.Float16: func(dst, raw []byte) {
		for i := range len(raw) / 2 {
			order.PutUint32(dst[4*i:], math.Float32bits(float16.Frombits(order.Uint16(raw[2*i:])).Float32()))
		}
	},
	tensor.BFloat16: func(dst, raw []byte) {
		for ; len(raw) >= 2 && len(dst) >= 4; dst, raw = dst[4:], raw[2:] {
			order.PutUint32(dst, uint32(order.Uint16(raw))<<16)
		}
	},
	tensor.Float64: func(dst, raw []byte) {
		for i := range len(raw) / 8 {
			order.PutUint32(dst[4*i:], math.Float32bits(float32(math.Float64frombits(order.Uint64(raw[8*i:])))))
		}
	},
}

var order = binary.NativeEndian

func storageOf(data *arrayfile.Data, dtype tensor.DType) *graph.Storage {
	s := &graph.Storage{Size: data.Size}
	readAt := func(dst []byte, offset int64) error { return data.ReadAt(dst, offset, dtype) }
	if convert, size := toFloat32[dtype], dtype.Size(); convert != nil {
		s.Size, s.Saved = data.Size/int64(size)*4, dtype
		readAt = func(dst []byte, offset int64) error {
			var raw []byte
			if count := len(dst) / 4; size < 4 {
				raw = dst[len(dst)-count*size:]
			} else {
				raw = make([]byte, count*size)
			}
			err := data.ReadAt(raw, offset/4*int64(size), dtype)
			convert(dst, raw)
			return err
		}
	}
	if s.Read = func(dst []byte) error { return readAt(dst, 0) }; data.Seekable() {
		s.ReadAt = readAt
	}
	return s
}
