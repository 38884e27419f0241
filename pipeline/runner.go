package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// batchTokens is enough rows to repay reading the weights, and few enough to stay in the cache.
const batchTokens = 512

var errNoPipeline = errors.New("pipeline: nil or zero-value pipeline; get one from its Load function")

// input is one text or image, on its way through the network.
type input struct {
	ids, types []int
	pixels     []float32
	shape      []int // of the pixels
	// done gets the result, which is only lent. Calls for different inputs may run at once.
	done func(result)
}

// result has a row for each token, or a single row.
type result struct {
	values   []float32
	width    int
	perToken bool
}

// network is the part that all pipelines have: a model, and the batching of its inputs.
type network struct {
	dir       string
	precision model.Precision
	config    *family.Config // nil if the folder has only a model.pt2
	head      family.Head
	exported  bool // It is the folder's model.pt2, which takes one padded input at a time.
	net       *model.Model
	packer    *rows.Packer[input]
	truncated atomic.Int64

	mu     sync.Mutex
	closed bool
	calls  sync.WaitGroup
}

func folderAt(dir string) *checkpoint.Folder {
	return &checkpoint.Folder{FS: checkpoint.Disk{}, Path: dir}
}

// readConfig checks that a folder's model has a head, unless it is to be used bare.
func (n *network) readConfig(folder *checkpoint.Folder, head family.Head) (err error) {
	if err := folder.Check(); err != nil {
		return err
	}
	n.head, n.exported = head, folder.Exported()
	if n.config, err = folder.Config(); err != nil {
		return err
	}
	switch {
	case n.config == nil && (!n.exported || head != family.Bare):
		return errors.New("the folder has no config.json, so it is not a checkpoint that transformers saved")
	case head != family.Bare && len(n.config.Architectures) > 0 && n.config.SavedHead() != head:
		return errors.Errorf("the checkpoint is a %.60s, and this pipeline needs a model %s", n.config.Architectures[0], head)
	}
	return nil
}

// open loads the model, and returns its result for a trial input, without the values.
func (n *network) open(folder *checkpoint.Folder, trial input) (shape result, err error) {
	variant := checkpoint.Disk{Variant: family.Variant{Head: n.head, Packed: true}}
	if n.net, err = model.LoadFS(variant, folder.Path, model.WithPrecision(n.precision)); err != nil {
		return shape, err
	}
	e, err := engine.Get()
	if err != nil {
		return shape, err
	}
	n.packer = rows.NewPacker(gate.Of(e), batchTokens, n.run)
	trial.done = func(r result) { shape.width, shape.perToken = r.width, r.perToken }
	if err := n.run(gate.Admitted(context.Background()), []input{trial}); err != nil {
		return shape, errors.WithMessage(err, "the model does not take what this pipeline gives it")
	}
	if n.head != family.Bare && (shape.width != n.config.LabelCount() || shape.perToken != (n.head == family.TokenClassification)) {
		return shape, errors.Errorf("the model does not give the %d logits of config.json; export it as a model %s", n.config.LabelCount(), n.head)
	}
	return shape, nil
}

// each runs the inputs that prepare adds, for each number below count.
func (n *network) each(ctx context.Context, count int, prepare func(i int, add func(input, int) error) error) error {
	if ctx == nil {
		return errors.New("the context is nil; use context.Background()")
	}
	n.mu.Lock()
	closed := n.closed
	if !closed {
		n.calls.Add(1)
		defer n.calls.Done()
	}
	n.mu.Unlock()
	if closed {
		return errors.WithStack(model.ErrClosed)
	}
	return n.packer.Do(ctx, count, prepare)
}

func (n *network) run(ctx context.Context, batch []input) error {
	size := len(batch)
	if n.exported {
		size = 1
	}
	// No input hears of its result until all have one, since a batch that fails is run again.
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()
	var outputs []*ndarray.NDArray
	for part := range slices.Chunk(batch, size) {
		out, err := n.predict(ctx, m, part)
		if err != nil {
			return err
		}
		outputs = append(outputs, out)
	}
	for i, out := range outputs {
		if err := n.share(out, batch[i*size:][:size]); err != nil {
			return err
		}
	}
	return nil
}

func (n *network) predict(ctx context.Context, m *ndarray.NDManager, batch []input) (*ndarray.NDArray, error) {
	var ids, types, lengths []int
	var pixels []float32
	for _, in := range batch {
		ids, types, lengths = append(ids, in.ids...), append(types, in.types...), append(lengths, len(in.ids))
		pixels = append(pixels, in.pixels...)
	}
	var args []any
	switch {
	case pixels != nil:
		args = []any{ndarray.FromSlice(m, pixels, append([]int{len(batch)}, batch[0].shape...)...)}
	case !n.exported:
		args = []any{ndarray.FromSlice(m, ids, len(ids)), ndarray.FromSlice(m, types, len(ids)), ndarray.FromSlice(m, lengths, len(batch))}
	default:
		args = n.exportedArguments(m, ids, types)
	}
	out, err := n.net.Predict(ctx, m, args...)
	if err != nil {
		return nil, err
	}
	if key := map[bool]string{true: "last_hidden_state", false: "logits"}[n.head == family.Bare]; slices.Contains(out.Keys(), key) {
		out = out.Key(key)
	} else if out.Len() > 0 {
		out = out.Index(0)
	}
	a := out.Array().To(ndarray.Float32)
	return a, a.Err()
}

// exportedArguments gives a model.pt2 its tensors by transformers' names, or else in transformers' order.
func (n *network) exportedArguments(m *ndarray.NDManager, ids, types []int) (args []any) {
	names, values := []string{"input_ids", "attention_mask", "token_type_ids"}, [][]int{ids, slices.Repeat([]int{1}, len(ids)), types}
	for i, spec := range n.net.Signature().Inputs {
		if named := slices.Index(names, spec.Name); named >= 0 {
			i = named
		}
		if spec.Type == "Tensor" && i < len(values) {
			args = append(args, ndarray.Kw(spec.Name, ndarray.FromSlice(m, values[i], 1, len(ids)).To(cmp.Or(spec.DType, ndarray.Int64))))
		}
	}
	return args
}

// share hands each input its rows of an output.
func (n *network) share(out *ndarray.NDArray, batch []input) error {
	shape := out.Shape()
	r := result{perToken: len(shape) == 3 || !n.exported && (n.head == family.Bare || n.head == family.TokenClassification)}
	count := func(in input) int {
		if r.perToken {
			return len(in.ids)
		}
		return 1
	}
	total := 0
	for _, in := range batch {
		total += count(in)
	}
	if len(shape) < 2 || out.Size(-1) == 0 || (tensor.Type{Shape: shape[:len(shape)-1]}).Len() != total {
		return errors.Errorf("the model gave the shape %v, which has neither a row for each input nor one for each token", shape)
	}
	r.width = out.Size(-1)
	return ndarray.View(out, func(values []float32) error {
		for _, in := range batch {
			r.values, values = values[:count(in)*r.width], values[count(in)*r.width:]
			in.done(r)
		}
		return nil
	})
}

func (n *network) stats() Stats {
	if n == nil {
		return Stats{}
	}
	s := n.packer.Stats()
	if n.head == family.ImageClassification {
		s.Rows = 0
	}
	return Stats{Batches: s.Batches, Inputs: s.Items, Tokens: s.Rows, Truncated: n.truncated.Load(), Waiting: s.WaitingItems}
}

func (n *network) close() error {
	if n == nil {
		return errors.WithStack(errNoPipeline)
	}
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.calls.Wait()
	if n.packer != nil {
		n.packer.Wait()
	}
	return n.net.Close()
}

// loaded gives each pipeline the methods that all have.
type loaded struct{ network *network }

// Stats returns the figures now. It works after Close too.
func (l loaded) Stats() Stats { return l.network.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (l loaded) Close() error { return l.network.close() }
