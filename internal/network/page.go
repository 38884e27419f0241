package network

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// paged is a loaded graph, and the memory of the pages that it writes.
type paged struct {
	net      *Network
	states   []layer.State
	kinds    state.Kinds // for each of those, and then for any snapshots
	pageType tensor.PageType
	owner    *core.Manager // of the pages
}

// page is native memory for keys and values, or for a snapshot. It is an array while it is in use, and else a spare.
type page struct {
	owner    *core.Manager
	array    *core.Array
	spare    *core.Spare
	features int // of each head
}

// declare takes the kinds of page that the graph's layers keep.
func (p *paged) declare(g *gate.Gate, graph *layer.Graph, pageType tensor.PageType) error {
	for _, s := range graph.States {
		layerBytes, err := native.PageLayerBytes(pageType, s.KeyHeads, s.Features)
		if err != nil {
			return errors.WithMessage(err, "generating text needs a CPU with AVX2")
		}
		p.kinds = append(p.kinds, state.Kind{Bytes: int64(s.Layers * layerBytes), Window: s.Window})
	}
	if graph.Carried > 0 {
		p.kinds = append(p.kinds, state.Kind{Bytes: int64(graph.Carried * tensor.Float32.Size()), Snapshot: true})
	}
	p.states, p.pageType, p.owner = graph.States, pageType, core.NewManager(g, core.Options{})
	return nil
}

// Kinds returns those of the graph's pages.
func (p *paged) Kinds() state.Kinds { return p.kinds }

// NewPage returns a page of one of those kinds.
func (p *paged) NewPage(kind int) (state.Page, error) {
	dtype := p.pageType.Values
	if p.kinds[kind].Snapshot {
		dtype = tensor.Float32
	}
	array, err := core.Build(p.owner, tensor.Type{DType: dtype, Shape: []int{int(p.kinds[kind].Bytes) / dtype.Size()}}, func([]byte) error { return nil })
	if err != nil {
		return nil, err
	}
	if p.kinds[kind].Snapshot { // A step writes all of one that a later step reads.
		return &page{owner: p.owner, array: array}, nil
	}
	features := p.states[kind].Features
	if err := native.ClearPage(array.Handle(), features); err != nil {
		array.Close()
		return nil, err
	}
	return &page{owner: p.owner, array: array, features: features}, nil
}

// close frees whatever has loaded.
func (p *paged) close() {
	if p.owner != nil {
		p.owner.Close()
	}
	if p.net != nil {
		_ = p.net.Close()
	}
}

// appendArrays adds some pages to a graph's list of them.
func appendArrays(list []any, pages []state.Page) []any {
	for _, p := range pages {
		list = append(list, p.(*page).array)
	}
	return list
}

func (p *page) CopyFrom(other state.Page, first, end int) {
	if err := native.CopyPage(p.array.Handle(), other.(*page).array.Handle(), first, end, p.features); err != nil {
		panic(err) // It allocates nothing, so only a mistake of the pool's can fail it.
	}
}

func (p *page) Offer() { p.array, p.spare = nil, core.Offer(p.array) }

func (p *page) Kept() bool { return p.spare.Kept() }

func (p *page) Claim() bool {
	p.array, p.spare = p.spare.Claim(p.owner), nil
	return p.array != nil
}

func (p *page) Free() {
	if p.spare != nil {
		p.spare.Close()
	}
	p.array.Close()
}
