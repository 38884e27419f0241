package generate

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// network is a decoder and its pages, as the scheduler needs them.
type network struct {
	family.Decoder
	net      *model.Model
	owner    *ndarray.NDManager // of the pages
	pageType tensor.DType
	kinds    state.Kinds
}

func openNetwork(dir string, sizes family.Decoder, precision model.Precision) (_ *network, err error) {
	n := &network{Decoder: sizes, pageType: tensor.Float16}
	if precision == model.AsExported {
		n.pageType = tensor.Float32
	}
	if n.net, err = model.LoadFS(checkpoint.Disk{Variant: family.Variant{Paged: true}}, dir, model.WithPrecision(precision)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = n.net.Close()
		}
	}()
	layerBytes, err := native.PageLayerBytes(n.pageType, n.KeyHeads, n.Features)
	if err != nil {
		return nil, errors.WithMessage(err, "generating text needs a CPU with AVX2")
	}
	n.kinds = state.Kinds{{Bytes: int64(n.Layers * layerBytes)}}
	n.owner, err = ndarray.NewManager()
	return n, err
}

func (n *network) close() {
	n.owner.Close()
	_ = n.net.Close()
}

func (n *network) Step(ctx context.Context, texts []scheduler.Slice) (logits [][]float32, release func(), err error) {
	m := n.owner.NewSubManager(ndarray.WithContext(ctx))
	defer func() {
		if err != nil {
			_ = m.Close()
		}
	}()
	out, err := n.net.Predict(ctx, m, n.inputs(m, texts)...)
	if err != nil {
		return nil, nil, err
	}
	rows := out.Key("logits").Array()
	if rows.Err() == nil && !(*core.Array)(rows).Contiguous() {
		rows = rows.Contiguous()
	}
	// View does not copy a contiguous array, so the memory stays valid until m closes.
	err = ndarray.View(rows, func(all []float32) error {
		logits = slices.Collect(slices.Chunk(all, n.Vocabulary))
		return nil
	})
	return logits, func() { _ = m.Close() }, err
}

func (n *network) inputs(m *ndarray.NDManager, texts []scheduler.Slice) []any {
	var ids, positions, spans, picks []int
	var windowPages []any
	pages := make([][]any, len(n.kinds))
	for _, s := range texts {
		ids, spans = append(ids, s.Tokens...), append(spans, s.Start, len(s.Tokens))
		for i := range s.Tokens {
			positions = append(positions, s.Start+i)
		}
		for i := range s.Logits {
			picks = append(picks, len(ids)-s.Logits+i)
		}
		for kind, list := range s.Pages {
			for i, p := range list {
				pages[kind] = append(pages[kind], (*ndarray.NDArray)(p.(*page).array))
				if n.Window > 0 && i >= max(0, s.Start-n.Window+1)/state.PageTokens {
					windowPages = append(windowPages, (*ndarray.NDArray)(p.(*page).array))
				}
			}
		}
	}
	return []any{ndarray.FromSlice(m, ids), ndarray.FromSlice(m, positions), ndarray.FromSlice(m, spans, len(texts), 2), pages[0], windowPages, ndarray.FromSlice(m, picks)}
}
