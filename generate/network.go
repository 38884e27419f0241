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
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// network is a decoder and its pages, as the scheduler needs them.
type network struct {
	family.Decoder
	net       *model.Model
	owner     *ndarray.NDManager // of the pages
	pages     []*ndarray.NDArray
	pageType  tensor.DType
	pageBytes int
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
	n.pageBytes = n.Layers * layerBytes
	n.owner, err = ndarray.NewManager()
	return n, err
}

func (n *network) close() {
	n.owner.Close()
	_ = n.net.Close()
}

func (n *network) Grow() error {
	page := ndarray.BuildBytes(n.owner, ndarray.DType(n.pageType.String()), []int{n.pageBytes / n.pageType.Size()}, func([]byte) error { return nil })
	if page.Err() == nil {
		n.pages = append(n.pages, page)
	}
	return page.Err()
}

func (n *network) Copy(to, from int) {
	copy((*core.Array)(n.pages[to]).Bytes(), (*core.Array)(n.pages[from]).Bytes())
}

func (n *network) Step(texts []scheduler.Slice, use func([][]float32)) error {
	var ids, positions, spans, picks []int
	var pages, windowPages []any
	for _, s := range texts {
		ids, spans = append(ids, s.Tokens...), append(spans, s.Start, len(s.Tokens))
		for i := range s.Tokens {
			positions = append(positions, s.Start+i)
		}
		for i := range s.Logits {
			picks = append(picks, len(ids)-s.Logits+i)
		}
		for i, number := range s.Pages {
			pages = append(pages, n.pages[number])
			if n.Window > 0 && i >= max(0, s.Start-n.Window+1)/state.PageTokens {
				windowPages = append(windowPages, n.pages[number])
			}
		}
	}
	return n.owner.Scope(func(m *ndarray.NDManager) error {
		// A request that has started is never refused as busy.
		out, err := n.net.Predict(gate.Admitted(context.Background()), m, ndarray.FromSlice(m, ids), ndarray.FromSlice(m, positions),
			ndarray.FromSlice(m, spans, len(texts), 2), pages, windowPages, ndarray.FromSlice(m, picks))
		if err != nil {
			return err
		}
		return ndarray.View(out.Key("logits").Array(), func(logits []float32) error {
			use(slices.Collect(slices.Chunk(logits, n.Vocabulary)))
			return nil
		})
	})
}
