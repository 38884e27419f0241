package checkpoint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// Weight is a tensor as it is stored. Its bytes are still in the file.
type Weight struct {
	*arrayfile.Array
	// Adapted marks one that came from an adapter.
	Adapted bool
	// Rounded is set for one that was stored so. It then has no Data, and counts as float32.
	Rounded *Rounded
}

// Weights are a network's tensors by name. Tied names have the same *Weight.
type Weights struct {
	Tensors map[string]*Weight
	// Updates has what an adapter adds to the weight of a layer, by the layer's name.
	Updates map[string]*Update
	// Task is the task_type of an adapter that was applied, or "".
	Task string
	// Quantization is nil unless `ndtorch quantize` wrote them.
	Quantization *Quantization

	aside aside // These may be missing.
}

// Weights lists the network's weights under the names that rename gives them. It reads only their headers.
func (f *Folder) Weights(rename func(string) string) (*Weights, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	named, modelType := "", ""
	if config != nil {
		named, modelType = config.WeightsFile, config.ModelType
	}
	if named != "" && !StaysInside(named) {
		return nil, errors.Errorf("%s names the weights %.200q, which are not within the checkpoint", ConfigFile, named)
	}
	w, err := f.index(networkWeights(named), asideIn(modelType)...)
	if err != nil {
		return nil, err
	}
	stored := w.Tensors
	w.Tensors = make(map[string]*Weight, len(stored))
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		w.Tensors[rename(name)] = stored[name]
	}
	return w, nil
}

// HasWeights reports whether the folder has a network's weights, or its config names some.
func (f *Folder) HasWeights() bool {
	config, _ := f.Config() // Reading the weights reports a mistake.
	return config != nil && config.WeightsFile != "" || slices.ContainsFunc(networkWeights(""), f.Has)
}

// index lists the tensors in the first of some files that the folder has. It may lack the shards of those left aside.
func (f *Folder) index(files []string, leftAside ...string) (*Weights, error) {
	i := slices.IndexFunc(files, f.Has)
	if i < 0 {
		return nil, errors.Errorf("the folder has no weights; it needs one of %q", files)
	}
	r, size, err := f.OpenFile(files[i])
	if err != nil {
		return nil, err
	}
	w, err := f.indexFile(&checkedFile{ReaderAt: r}, size, files[i], leftAside)
	return w, errors.WithMessage(err, files[i])
}

func (f *Folder) indexFile(r *checkedFile, size int64, name string, leftAside aside) (*Weights, error) {
	quantized := name == QuantizedFile
	file, err := arrayfile.IndexWith(r, size, f.shardOpener(name, leftAside))
	if err != nil && quantized {
		return nil, fmt.Errorf("%w: %w", err, ErrDamaged)
	} else if err != nil {
		return nil, err
	}
	w := &Weights{Tensors: make(map[string]*Weight, len(file.Arrays)), Updates: map[string]*Update{}, aside: leftAside}
	for _, a := range file.Arrays {
		if err := a.Data.Vouch(); err != nil {
			return nil, err
		}
		w.Tensors[a.Name] = &Weight{Array: a}
	}
	if !quantized && file.Metadata["format"] != quantizedFormat {
		return w, nil
	}
	if w.Quantization, err = readQuantization(r, size, file.Metadata, w.Tensors); err != nil {
		return nil, err
	}
	if merged := w.Quantization.Adapter; merged != nil {
		w.Task = merged.Task
	}
	return w, nil
}

// Tie lets either of two names stand in for the other, where the file has only one. If it has both, they stay apart,
// unless they are the same bytes of it, as torch.save writes them.
func (w *Weights) Tie(a, b string) {
	switch first, second := w.Tensors[a], w.Tensors[b]; {
	case first == nil && second != nil:
		w.Tensors[a] = second
	case first == nil:
	case second == nil, first.Data != nil && first.Data == second.Data && reflect.DeepEqual(first.View, second.View):
		w.Tensors[b] = first
	}
}
