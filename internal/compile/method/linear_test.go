package method

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

func TestInt4KeepsOnlyANarrowTableInEightBits(t *testing.T) {
	const words = 49152
	assert.Equal(t, tensor.Rotated8, Rounding(words, 960, true, tensor.InInt4))
	assert.Equal(t, tensor.Rotated5, Rounding(words, 2048, true, tensor.InInt4))
	assert.Equal(t, tensor.Rotated5, Rounding(words, 960, false, tensor.InInt4))
	assert.Equal(t, tensor.Rotated8, Rounding(words, 2048, true, tensor.InInt8))
}
