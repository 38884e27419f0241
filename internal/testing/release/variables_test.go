package release_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// variables has a value for each variable, and a check of its effect in a process that starts with it.
var variables = map[string]struct {
	value string
	check func(*testing.T)
}{
	"NDTORCH_WORKERS":          {"7", func(t *testing.T) { assert.Equal(t, 7, started(t).Threads().Workers) }},
	"NDTORCH_INTRA_OP_THREADS": {"7", func(t *testing.T) { assert.Equal(t, 7, started(t).Threads().IntraOp) }},
	"NDTORCH_INTER_OP_THREADS": {"7", func(t *testing.T) { assert.Equal(t, 7, started(t).Threads().InterOp) }},
	"NDTORCH_MEMORY_LIMIT": {"2MiB", func(t *testing.T) {
		m := ndtest.NewManager(t)
		assert.NoError(t, m.Ones(ndarray.Uint8, 1<<20).Err())
		assert.ErrorIs(t, m.Ones(ndarray.Uint8, 2<<20).Err(), engine.ErrOutOfMemory)
	}},
	"NDTORCH_PROFILE": {"1", func(t *testing.T) { assert.True(t, ndarray.SetProfiling(false)) }},
	"NDTORCH_HOME": {"/no/runtime", func(t *testing.T) {
		_, err := engine.Get()
		assert.ErrorContains(t, err, "/no/runtime")
	}},
	// These two would start an install. Package install tests their effects, under these constants.
	"LIBTORCH":                {"", func(t *testing.T) { assert.Equal(t, "LIBTORCH", install.LibtorchEnv) }},
	"NDTORCH_LIBTORCH_MIRROR": {"", func(t *testing.T) { assert.Equal(t, "NDTORCH_LIBTORCH_MIRROR", install.MirrorEnv) }},
}

func started(t *testing.T) *engine.Engine {
	e, err := engine.Get()
	require.NoError(t, err)
	return e
}

func TestEachReleasedVariableIsStillRead(t *testing.T) {
	for _, name := range lines(t, "testdata/manual/variables.txt") {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, variables, name, "add a check for this variable")
			if testenv.Child(t, name+"="+variables[name].value) {
				variables[name].check(t)
			}
		})
	}
}
