package checkpoint

import (
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// Weight is a tensor as it is stored. Its bytes are still in the file.
type Weight struct {
	*arrayfile.Array
	// Adapted marks one that came from an adapter.
	Adapted bool
}

// Weights are a network's tensors by name. Tied names have the same *Weight.
type Weights struct {
	Tensors map[string]*Weight
	// Updates has what an adapter adds to the weight of a layer, by the layer's name.
	Updates map[string]*Update
}

// Weights lists the network's weights under the names that rename gives them. It reads only their headers.
func (f *Folder) Weights(rename func(string) string) (*Weights, error) {
	config, err := f.Config()
	if err != nil {
		return nil, err
	}
	files := weightFiles
	if config != nil && config.WeightsFile != "" {
		if !StaysInside(config.WeightsFile) {
			return nil, errors.Errorf("%s names the weights %.200q, which are not within the checkpoint", ConfigFile, config.WeightsFile)
		}
		files = []string{config.WeightsFile}
	}
	stored, err := f.index(files)
	if err != nil {
		return nil, err
	}
	w := &Weights{Tensors: map[string]*Weight{}, Updates: map[string]*Update{}}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		w.Tensors[rename(name)] = stored[name]
	}
	return w, nil
}

// HasWeights reports whether the folder has a network's weights, or its config names some.
func (f *Folder) HasWeights() bool {
	config, _ := f.Config() // Reading the weights reports a mistake.
	return config != nil && config.WeightsFile != "" || slices.ContainsFunc(weightFiles, f.Has)
}

// index lists the tensors in the first of some files that the folder has.
func (f *Folder) index(files []string) (map[string]*Weight, error) {
	i := slices.IndexFunc(files, f.Has)
	if i < 0 {
		return nil, errors.Errorf("the folder has no weights; it needs one of %q", files)
	}
	r, size, err := f.OpenFile(files[i])
	if err != nil {
		return nil, err
	}
	file, err := arrayfile.IndexWith(r, size, f.OpenFile)
	if err != nil {
		return nil, errors.WithMessage(err, files[i])
	}
	weights := make(map[string]*Weight, len(file.Arrays))
	for _, a := range file.Arrays {
		if err := a.Data.Vouch(); err != nil {
			return nil, errors.WithMessage(err, files[i])
		}
		weights[a.Name] = &Weight{Array: a}
	}
	return weights, nil
}

// Tie lets either of two names stand in for the other, where the file has only one. If it has both, they stay apart.
func (w *Weights) Tie(a, b string) {
	switch {
	case w.Tensors[a] == nil && w.Tensors[b] != nil:
		w.Tensors[a] = w.Tensors[b]
	case w.Tensors[b] == nil && w.Tensors[a] != nil:
		w.Tensors[b] = w.Tensors[a]
	}
}
