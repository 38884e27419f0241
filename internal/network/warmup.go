package network

import (
	"context"
	"sync"
	"time"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

const (
	// warmUpTime ends a warm-up that waits at a busy gate, or that zeros send into a long loop.
	warmUpTime = 2 * time.Second
	// warmUpElements is the largest example worth running.
	warmUpElements = 1 << 22
	// briefParameters is the size up to which a model's first call costs much more than the next,
	// even if it has no kernels to compile.
	briefParameters = 1 << 19
)

// warmKernels makes MKL and oneDNN load and choose their kernels, which each does
// on first use. This is all the warm-up that a file without example sizes can get.
func warmKernels(m *core.Manager) {
	ones := func(shape ...int) *core.Array { return ops.Apply(m, "aten::ones", shape).One() }
	ops.Apply(m, "aten::tanh", ops.Apply(m, "aten::mm", ones(64, 64), ones(64, 64)).One()).One()
	ops.Apply(m, "aten::gelu", ops.Apply(m, "aten::conv2d", ones(2, 8, 16, 16), ones(8, 8, 3, 3)).One()).One()
}

var kernelsWarm sync.Once

// warmUp pays a first call's costs, on zeros of the sizes that the model was
// saved with. Zeros may not suit the model, so a failure means nothing.
func (n *Network) warmUp() {
	m := core.NewManager(n.gate, core.Options{})
	defer m.Close()
	info := n.program.Info()
	if !info.SetUp {
		kernelsWarm.Do(func() { warmKernels(m) })
	}
	if info.Stateful || len(info.Inputs) == 0 || info.SetUp && info.Parameters > briefParameters {
		return
	}
	var args ops.Arguments
	for _, input := range info.Inputs {
		if n, err := tensor.Elements(input.Example); input.DType == 0 || input.Example == nil || err != nil || n > warmUpElements {
			return
		}
		zeros, err := core.Build(m, tensor.Type{DType: input.DType, Shape: input.Example}, func(dst []byte) error { clear(dst); return nil })
		if err != nil {
			return
		}
		args.Keywords = append(args.Keywords, ops.Kw(input.Name, zeros))
	}
	ctx, cancel := context.WithTimeout(context.Background(), warmUpTime)
	defer cancel()
	// The second call shows how fast the model is. If that moves it to one thread,
	// the third compiles its kernels for one.
	for start, calls := time.Now(), 0; calls < 3 && time.Since(start) < warmUpTime/10; calls++ {
		if _, err := n.run(ctx, m, "forward", args); err != nil {
			return
		}
	}
}
