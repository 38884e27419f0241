package model

import (
	"context"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/ndarray"
)

// ErrClosed is a call that began after Close. A handler that loses the race with a reload retries on it.
var ErrClosed = network.ErrClosed

// Model is a loaded model. It is safe to use from any number of goroutines. One
// that writes its own state runs its calls one at a time: Clone it to run more.
type Model network.Network

func (model *Model) network() *network.Network { return (*network.Network)(model) }

// Predict calls the model's forward. The arrays in the output belong to m, and
// outlive the model. It never changes the caller's arrays.
//
// Inputs are arrays, Go numbers, bools, strings, nil, slices, string-keyed maps,
// parts of an earlier Output, and keywords from ndarray.Kw.
//
// When ctx ends, a waiting call returns at once. One that has started stops
// between operators if it is an exported program, and otherwise runs to its end.
// So does a call that has begun to write a stateful model's state: it returns
// its result, however late. A call that fails midway keeps the writes that it
// has made, as in PyTorch.
func (model *Model) Predict(ctx context.Context, m *ndarray.NDManager, inputs ...any) (Output, error) {
	return model.Invoke(ctx, m, "forward", inputs...)
}

// Invoke is Predict for any method of a TorchScript module. Signature lists them.
func (model *Model) Invoke(ctx context.Context, m *ndarray.NDManager, method string, inputs ...any) (Output, error) {
	value, err := model.network().Invoke(ctx, (*core.Manager)(m), method, unwrap, inputs)
	return Output{value, err}, err
}

// Clone returns a model that shares this one's weights and options, and has its
// own mutable state, as it was when loaded. It waits for a worker, as Load does.
// Close each by itself.
func (model *Model) Clone() (*Model, error) {
	clone, err := model.network().Clone()
	return (*Model)(clone), err
}

// Close refuses new calls, waits for those in flight, queued ones included, and
// frees the model. Closing again does nothing.
func (model *Model) Close() error { return model.network().Close() }
