package passes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestASteadyCallAllocatesOnlyItsOutputs(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.conv(b.conv(b.input(2, 3, 24, 24), 32, 3).ReLU(), 32, 3)
	x = b.same("softmax.int", build.Attention{}.Apply(x, x.Exp(), x), -1)
	out := b.linear(x, 8)
	p, err := plan.Lower(b.rewritten(all(""), out))
	require.NoError(t, err)
	defer p.Close()
	call := func() *ndarray.NDArray {
		results, err := ops.Invoke(t.Context(), (*core.Manager)(b.m), p.Target, []any{(*core.Array)(b.inputs[0])}, new(ops.Pace))
		require.NoError(t, err)
		return (*ndarray.NDArray)(results[0].(*core.Array))
	}

	first := call()
	// A result that stayed in the workspace would now be overwritten.
	b.inputs[0], b.inputs = b.array(2, 3, 24, 24), append(b.inputs, b.inputs[0])
	before := native.MemoryInUse()
	assert.Positive(t, before.Idle)
	call()
	after := native.MemoryInUse()
	assert.EqualValues(t, 4*elements(shapeOf(out)), after.Total-before.Total)
	assert.Equal(t, before.Idle, after.Idle)
	b.inputs[0] = b.inputs[1]
	assert.Equal(t, b.numbers(call()), b.numbers(first))

	e, err := engine.Get()
	require.NoError(t, err)
	assert.Equal(t, after.Idle, e.IdleBytes())
	e.Trim()
	assert.Zero(t, e.IdleBytes())
}
