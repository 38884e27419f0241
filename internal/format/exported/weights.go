package exported

import (
	"math"
	"math/bits"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// decomposeAdvice turns tensor subclasses into plain tensors, and torchao's operators into ATen's.
const decomposeAdvice = `save the program with torch.export.save(program.run_decompositions(), "model.pt2")`

// weights finds a program's parameters, buffers and constants in its archive.
type weights struct {
	archive  *archive.Archive
	payloads map[string]payloadJSON    // by name; each Path is a whole entry name
	storages map[string]*graph.Storage // by entry name, so tied weights share one
}

func readWeights(a *archive.Archive, program string) (*weights, error) {
	if entry := a.Entry(a.Root() + "byteorder"); entry != nil {
		order, err := entry.Bytes(16)
		if err != nil {
			return nil, err
		}
		if string(order) != "little" {
			return nil, errors.New("the program was saved on a big-endian machine; export it on a little-endian one")
		}
	}
	w := &weights{archive: a, payloads: map[string]payloadJSON{}, storages: map[string]*graph.Storage{}}
	for _, kind := range []string{"weights", "constants"} {
		folder := "data/" + kind + "/"
		file, err := readJSON[struct{ Config map[string]payloadJSON }](a, folder+program+"_"+kind+"_config.json")
		if err != nil {
			return nil, err
		}
		for name, payload := range file.Config {
			payload.Path = a.Root() + folder + payload.Path
			w.payloads[name] = payload
		}
	}
	return w, nil
}

// attach makes v the named weight.
func (w *weights) attach(v *graph.Value, name string) error {
	payload := w.payloads[name]
	entry, meta := w.archive.Entry(payload.Path), payload.Tensor
	switch {
	case payload.Pickled:
		return errors.New("it is a pickled tensor subclass, such as torchao makes, which only Python can rebuild; " + decomposeAdvice)
	case entry == nil || meta == nil || v.Kind != graph.Tensor:
		return errors.New("it is missing from the archive; export the model again")
	case layouts[meta.Layout] != graph.Strided:
		return errors.New("it is not dense; call to_dense() on it before export")
	}
	var err error
	if v.DType, err = enumeration(dtypes, "dtype", meta.DType); err != nil {
		return err
	}
	needs, ok := meta.extent(int64(v.DType.Size()))
	switch {
	case !ok:
		return errors.New("its shape, strides or offset are not valid")
	case entry.Size == 0 && needs > 0:
		return errors.New("it has no data; export a model whose weights are loaded, not on the meta device")
	case needs > entry.Size:
		return errors.Errorf("it needs %d bytes and the archive has %d", needs, entry.Size)
	}
	if w.storages[entry.Name] == nil {
		if err := entry.Vouch(); err != nil {
			return err
		}
		w.storages[entry.Name] = &graph.Storage{Size: entry.Size, Read: entry.ReadInto}
	}
	view := tensor.View{Type: tensor.Type{DType: v.DType}, Offset: int(*meta.Offset.Int)}
	for i := range meta.Sizes {
		view.Shape, view.Strides = append(view.Shape, int(*meta.Sizes[i].Int)), append(view.Strides, int(*meta.Strides[i].Int))
	}
	*v = *graph.NewWeight(v.Name, view, w.storages[entry.Name])
	return nil
}

// extent returns how many bytes of its storage a tensor reaches, if its layout is fixed and valid.
func (t *tensorJSON) extent(elementSize int64) (int64, bool) {
	const most = math.MaxInt64 >> 12 // leaves room to add up tensor.MaxRank terms and scale them to bytes
	valid := func(n numberJSON) bool { return n.Int != nil && *n.Int >= 0 && *n.Int <= most }
	if len(t.Sizes) != len(t.Strides) || len(t.Sizes) > tensor.MaxRank || !valid(t.Offset) {
		return 0, false
	}
	elements := *t.Offset.Int + 1
	for i, size := range t.Sizes {
		if !valid(size) || !valid(t.Strides[i]) {
			return 0, false
		}
		if *size.Int == 0 {
			elementSize = 0
			continue
		}
		high, span := bits.Mul64(uint64(*size.Int-1), uint64(*t.Strides[i].Int))
		if high != 0 || span > most {
			return 0, false
		}
		elements += int64(span)
	}
	return elements * elementSize, true
}
