package generate

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// decoder is a network and its pages, as the scheduler needs them.
type decoder struct {
	*network.Decoder
	owner *ndarray.NDManager // of the pages
	kinds state.Kinds
}

func loadDecoder(c *network.Checkpoint, g *gate.Gate, precision model.Precision) (_ *decoder, err error) {
	n := &decoder{}
	if n.Decoder, err = c.LoadDecoder(g, tensor.Precision(precision)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = n.Close()
		}
	}()
	for _, s := range n.States {
		layerBytes, err := native.PageLayerBytes(n.PageType, s.KeyHeads, s.Features)
		if err != nil {
			return nil, errors.WithMessage(err, "generating text needs a CPU with AVX2")
		}
		n.kinds = append(n.kinds, state.Kind{Bytes: int64(s.Layers * layerBytes), Window: s.Window})
	}
	n.owner, err = ndarray.NewManager()
	return n, err
}

func (n *decoder) Kinds() state.Kinds { return n.kinds }

func (n *decoder) close() {
	n.owner.Close()
	_ = n.Close()
}

func (n *decoder) Step(ctx context.Context, texts []scheduler.Slice) (logits [][]float32, release func(), err error) {
	step := network.Step{Pages: make([][]any, len(n.kinds))}
	for _, s := range texts {
		step.Tokens, step.Slices = append(step.Tokens, s.Tokens...), append(step.Slices, s.Start, len(s.Tokens))
		for i := range s.Tokens {
			step.Positions, step.Prompts = append(step.Positions, s.Start+i), append(step.Prompts, s.Prompt)
		}
		for i := range s.Logits {
			step.Picks = append(step.Picks, len(step.Tokens)-s.Logits+i)
		}
		for kind, list := range s.Pages {
			for _, p := range list {
				step.Pages[kind] = append(step.Pages[kind], p.(*page).array)
			}
		}
	}
	return n.Run(ctx, step)
}
