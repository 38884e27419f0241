package pipeline

import (
	"context"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// batchTokens is enough rows to repay reading the weights, and few enough to stay in the cache.
const batchTokens = 512

var errNoPipeline = errors.New("pipeline: nil or zero-value pipeline; get one from its Load function")

// input is one text or image, on its way through the network.
type input struct {
	network.Input
	// read, if it is set, gives the Input of a run of texts. The worker calls it, in its place at the gate.
	read func() (network.Input, error)
	// done gets the input's rows, which are only lent. Calls for different inputs may run at once.
	done  func(rows []float32)
	index int // in the caller's list
}

// runner is the part that all pipelines have: a network, and the batching of its inputs.
type runner struct {
	encoder   *network.Encoder
	images    bool
	static    bool
	packer    *rows.Packer[input]
	truncated atomic.Int64
	door

	gate          *gate.Gate
	reading       gate.Source
	texts, tokens atomic.Int64 // that workers have read
}

// newRunner loads a checkpoint's network, and tries it on an input. It is the last step of a load that can fail
// without closing it.
func newRunner(c *network.Checkpoint, s *settings, trial network.Input) (*runner, error) {
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	r := &runner{gate: gate.Of(e), static: c.Static != nil, images: c.Graph == family.Image}
	if r.encoder, err = c.LoadEncoder(gate.Of(e), tensor.Precision(s.precision), trial); err != nil {
		return nil, err
	}
	r.packer = rows.NewPacker(gate.Of(e), batchTokens, r.run)
	return r, nil
}

// each runs the inputs that prepare adds, for each number below count.
func (r *runner) each(ctx context.Context, count int, prepare func(i int, add func(input, int) error) error) error {
	if r == nil {
		return errors.WithStack(errNoPipeline)
	}
	return r.pass(ctx, func() error {
		return r.packer.Do(ctx, count, func(i int, add func(input, int) error) error {
			return prepare(i, func(in input, size int) error {
				in.index = i
				return add(in, size)
			})
		})
	})
}

// run is given each input of a batch that failed again, alone.
func (r *runner) run(ctx context.Context, batch []input) error {
	inputs := make([]network.Input, len(batch))
	for i, in := range batch {
		inputs[i] = in.Input
	}
	if batch[0].read != nil {
		if err := r.read(ctx, batch, inputs); err != nil {
			return err
		}
	}
	err := r.encoder.Run(ctx, inputs, func(i int, rows []float32) { batch[i].done(rows) })
	if errors.Is(err, network.ErrNotFinite) && batch[0].read == nil {
		return errors.WithMessagef(err, "input %d", batch[0].index)
	}
	return err
}

func (r *runner) read(ctx context.Context, batch []input, inputs []network.Input) error {
	grant, err := r.gate.Acquire(ctx, &r.reading, true)
	if err != nil {
		return err
	}
	defer r.gate.Release(grant)
	for i, in := range batch {
		if inputs[i], err = in.read(); err != nil {
			return err
		}
	}
	for _, in := range inputs {
		r.texts.Add(int64(len(in.Lengths)))
		r.tokens.Add(int64(len(in.IDs)))
	}
	return nil
}

func (r *runner) stats() Stats {
	if r == nil {
		return Stats{}
	}
	s := r.packer.Stats()
	if r.images {
		s.Rows = 0
	} else if r.static {
		s.Items, s.Rows = r.texts.Load(), r.tokens.Load()
	}
	return Stats{Batches: s.Batches, Inputs: s.Items, Tokens: s.Rows, Truncated: r.truncated.Load(), Waiting: s.WaitingItems}
}

func (r *runner) close() error {
	if r == nil {
		return errors.WithStack(errNoPipeline)
	}
	r.shut()
	r.packer.Wait()
	return r.encoder.Close()
}

// orZero lets the methods of a nil pipeline fail as those of a zero value do.
func orZero[P any](p *P) *P {
	if p == nil {
		return new(P)
	}
	return p
}
