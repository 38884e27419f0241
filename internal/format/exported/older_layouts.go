package exported

import (
	"fmt"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// A layout names the entries of an archive that hold a program.
//
// Since PyTorch 2.9 each storage has an entry of its own. Before, the weights and the constants
// were each a whole torch.save checkpoint inside the archive. Before 2.8 there were no folders.
type layout struct {
	program     string   // the graph and its signature, as JSON
	name        string   // of the program, in an archive that could hold several
	checkpoints []string // nil since PyTorch 2.9
}

const flatProgram = "serialized_exported_program.json"

func findLayout(a *archive.Archive) (layout, error) {
	if a.Entry(a.Root()+flatProgram) != nil {
		return layout{program: flatProgram, checkpoints: []string{"serialized_state_dict.pt", "serialized_constants.pt"}}, checkFlatVersion(a)
	}
	name, err := programName(a)
	l := layout{program: "models/" + name + ".json", name: name}
	if weights := "data/weights/" + name + ".pt"; a.Entry(a.Root()+weights) != nil {
		l.checkpoints = []string{weights, "data/constants/" + name + ".pt"}
	}
	return l, err
}

// checkFlatVersion refuses the files from before PyTorch 2.6, whose JSON may not say what wrote it.
func checkFlatVersion(a *archive.Archive) error {
	entry := a.Entry(a.Root() + "version")
	if entry == nil {
		return nil
	}
	text, err := entry.Bytes(64)
	var major int
	if _, unread := fmt.Sscan(string(text), &major); unread == nil && major < schemaMajor {
		return errors.Errorf("the program was saved by a PyTorch older than 2.%d, with export schema %q; export it again with PyTorch 2.%d to 2.%d",
			oldestTorch, text, oldestTorch, newestTorch)
	}
	return err
}

// A weightSource makes a value the parameter, buffer or constant of a given name.
type weightSource interface {
	attach(v *graph.Value, name string) error
}

func (l layout) weights(a *archive.Archive) (weightSource, error) {
	if l.checkpoints == nil {
		return readWeights(a, l.name)
	}
	w := &checkpoints{arrays: map[string]*arrayfile.Array{}, storages: map[*arrayfile.Data]*graph.Storage{}}
	for _, name := range l.checkpoints {
		entry := a.Entry(a.Root() + name)
		if entry == nil {
			return nil, errors.Errorf("the archive lacks %s; export the model again", name)
		}
		if err := w.index(entry); err != nil {
			return nil, errors.Wrap(err, name)
		}
	}
	return w, nil
}

// checkpoints has the weights of a program from before PyTorch 2.9. Their pickles are parsed, not run.
type checkpoints struct {
	arrays   map[string]*arrayfile.Array
	storages map[*arrayfile.Data]*graph.Storage // so tied weights share one
}

func (w *checkpoints) index(entry *archive.Entry) error {
	r, err := entry.RandomAccess()
	if err != nil {
		return err
	}
	file, err := arrayfile.Index(r, entry.Size)
	if err != nil {
		return err
	}
	room := entry.Size
	for _, array := range file.Arrays {
		if w.arrays[array.Name] = array; w.storages[array.Data] != nil {
			continue
		}
		// Compression within compression would get round the archive's limit on expanding.
		if room -= array.Data.Size; room < 0 {
			return errors.New("its tensors are compressed, which torch.save never does; export the model again")
		}
		w.storages[array.Data] = &graph.Storage{Size: array.Data.Size, Read: func(dst []byte) error { return array.Data.ReadInto(dst, array.DType) }}
	}
	return nil
}

func (w *checkpoints) attach(v *graph.Value, name string) error {
	array := w.arrays[name]
	if array == nil || v.Kind != graph.Tensor {
		return errors.New("it is missing from the archive, or is not a plain tensor with values; export a model whose weights are loaded")
	}
	*v = *graph.NewWeight(v.Name, array.View, w.storages[array.Data])
	return nil
}
