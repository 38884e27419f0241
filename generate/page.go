package generate

import (
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// page is native memory for keys and values. It is an array while it is in use, and else a spare.
type page struct {
	owner *core.Manager
	array *core.Array
	spare *core.Spare
}

func (n *decoder) NewPage(kind int) (state.Page, error) {
	p := &page{owner: (*core.Manager)(n.owner)}
	dtype := n.PageType.Values
	var err error
	p.array, err = core.Build(p.owner, tensor.Type{DType: dtype, Shape: []int{int(n.kinds[kind].Bytes) / dtype.Size()}},
		func(memory []byte) error {
			clear(memory)
			return nil
		})
	return p, err
}

func (p *page) CopyFrom(other state.Page) { copy(p.array.Bytes(), other.(*page).array.Bytes()) }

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
