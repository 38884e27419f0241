package signature

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

func TestAGuardFindsAKeyHoweverPythonWritesIt(t *testing.T) {
	for key, written := range map[string]string{"a.b c": `'a.b c'`, "it's": `"it's"`, "a\\\"'\né": `'a\\"\'\né'`, "-1": `-1`} {
		params := []Param{{"v", &Tree{Kind: Dict, Keys: []string{key}, Children: []*Tree{{}}}}}
		inputs := []Input{{Value: &graph.Value{Shape: []*sym.Expr{sym.Symbol("s")}}}}
		s := New(params, inputs, &Tree{}, nil, []string{"L['v'][" + written + "].size()[0] % 3 == 0"})
		assert.NoError(t, s.Unchecked(), written)
		assert.NoError(t, s.checkSizes([]float64{6}, nil), written)
		assert.ErrorContains(t, s.checkSizes([]float64{7}, nil), "% 3 == 0", written)
	}
}
