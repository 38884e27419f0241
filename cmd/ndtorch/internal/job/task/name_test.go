package task

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/network"
)

func TestEachUseOfACheckpointHasItsTask(t *testing.T) {
	for _, use := range network.Uses {
		assert.NotNil(t, Name(use.Task).kind().load, use.Task)
	}
	assert.Len(t, kinds, len(network.Uses)+1)
}
