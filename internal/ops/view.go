package ops

import "github.com/ndtorch/ndtorch/internal/core"

var contiguous = NewOp("aten::contiguous")

// View calls read with the elements in row-major order. They are copied only if a is not contiguous.
func View(a *core.Array, read func([]byte) error) error {
	if err := a.Pin(); err != nil {
		return err
	}
	defer a.Unpin()
	if a.Contiguous() {
		return read(a.Bytes())
	}
	dense := Begin(contiguous).Array(a).One()
	defer dense.Close()
	if err := dense.Pin(); err != nil {
		return err
	}
	defer dense.Unpin()
	return read(dense.Bytes())
}
