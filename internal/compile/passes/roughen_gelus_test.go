package passes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

func TestOnlyAGELUBesideRoundingIsRough(t *testing.T) {
	gate := func(b *builder, x value) value { return b.linear(x, 64).GELU().Mul(b.linear(x, 64)) }
	for name, c := range map[string]struct {
		out   func(b *builder, x value) value
		rough int
	}{
		"in a layer":            {func(b *builder, x value) value { return b.linear(x, 64).GELU() }, 1},
		"in a gate":             {func(b *builder, x value) value { return b.linear(gate(b, x), 64) }, 1},
		"in an exact layer":     {func(b *builder, x value) value { return b.linear(x, 8).GELU() }, 0},
		"before an exact layer": {func(b *builder, x value) value { return b.linear(x.GELU(), 8) }, 0},
		"in a result":           {func(_ *builder, x value) value { return x.GELU() }, 0},
		"in a residual":         {func(b *builder, x value) value { return b.linear(x, 64).Add(x.GELU()) }, 0},
		"before other steps":    {func(b *builder, x value) value { return b.linear(x.GELU().Scale(9).Tanh(), 64) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			out := c.out(b, b.input(9, 64))
			count := func(precision tensor.Precision) int {
				return strings.Count(fmt.Sprint(b.rewritten(all(precision), out)), "rough_gelu")
			}
			assert.Zero(t, count(tensor.AsExported))
			assert.Equal(t, c.rough, count(tensor.InInt8))
			b.check(0.04, all(tensor.InInt8), out)
		})
	}
}
