package layer

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// loader brings a checkpoint's weights into a graph, each once.
type loader struct {
	// Parameters has the float32 value of each weight that a layer has read, by its name, with any LoRA merged in.
	Parameters map[string]*graph.Value

	values   map[*checkpoint.Weight]Value
	stored   map[*checkpoint.Weight]*graph.Value
	storages map[*arrayfile.Data]*graph.Storage
	stacks   []Module // those whose layers were counted
}

func newLoader() loader {
	return loader{
		Parameters: map[string]*graph.Value{}, values: map[*checkpoint.Weight]Value{},
		stored: map[*checkpoint.Weight]*graph.Value{}, storages: map[*arrayfile.Data]*graph.Storage{},
	}
}

// Stored returns a weight as it lies in its file, or nil for nil.
func (l *loader) Stored(name string, w *checkpoint.Weight) *graph.Value {
	if w == nil || l.stored[w] != nil {
		return l.stored[w]
	}
	v := graph.NewWeight(name, w.View, l.storage(w))
	if r := w.Rounded; r != nil {
		v.Weight.Rounded = &graph.Rounded{
			Format: r.Format, Transposed: r.Transposed,
			Levels: l.Stored(name+checkpoint.LevelsSuffix, r.Levels), Scales: l.Stored(name+checkpoint.ScalesSuffix, r.Scales),
			Balance: l.Stored(r.Matrix.Balance, r.Balance),
		}
	}
	l.stored[w] = v
	return v
}

func (l *loader) storage(w *checkpoint.Weight) *graph.Storage {
	if w.Rounded != nil {
		return &graph.Storage{Size: int64(w.Bytes()), Read: func([]byte) error { return errors.Errorf("the weight %q has only its rounded form", w.Name) }}
	}
	if l.storages[w.Data] == nil {
		s := &graph.Storage{Size: w.Data.Size, Read: func(dst []byte) error { return w.Data.ReadInto(dst, w.DType) }}
		if w.Data.Seekable() {
			s.ReadAt = func(dst []byte, offset int64) error { return w.Data.ReadAt(dst, offset, w.DType) }
		}
		l.storages[w.Data] = s
	}
	return l.storages[w.Data]
}
