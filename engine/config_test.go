package engine

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/threads"
)

func TestZeroCountsFollowTheBudget(t *testing.T) {
	for given, want := range map[threads.Config]threads.Config{
		{}:                                   {Workers: 8, IntraOp: 8, InterOp: 1},
		{Workers: 3}:                         {Workers: 3, IntraOp: 2, InterOp: 1},
		{IntraOp: 4}:                         {Workers: 2, IntraOp: 4, InterOp: 1},
		{Workers: 16}:                        {Workers: 16, IntraOp: 1, InterOp: 1},
		{Workers: 5, IntraOp: 5, InterOp: 2}: {Workers: 5, IntraOp: 5, InterOp: 2},
	} {
		got, err := Config{Threads: given}.resolve(8)
		require.NoError(t, err)
		assert.Equal(t, want, got.Threads)
	}
}

func TestTheEnvironmentFillsOnlyZeroFields(t *testing.T) {
	t.Setenv("NDTORCH_WORKERS", "7")
	t.Setenv("NDTORCH_INTRA_OP_THREADS", "3")
	t.Setenv("NDTORCH_MEMORY_LIMIT", "4096")
	got, err := Config{Threads: threads.Config{Workers: 2}}.resolve(8)
	require.NoError(t, err)
	assert.Equal(t, threads.Config{Workers: 2, IntraOp: 3, InterOp: 1}, got.Threads)
	assert.EqualValues(t, 4096, got.MemoryLimit)
}

func TestOpenMPTiesNoThreadToCPUsUnlessTheUserAsks(t *testing.T) {
	for name := range nativeDefaults {
		t.Setenv(name, os.Getenv(name))
	}
	for _, c := range []struct{ bind, affinity, want string }{{"", "", "disabled"}, {"close", "", ""}, {"", "compact", "compact"}} {
		t.Setenv("OMP_PROC_BIND", c.bind)
		t.Setenv("KMP_AFFINITY", c.affinity)
		require.NoError(t, setNativeDefaults())
		assert.Equal(t, c.want, os.Getenv("KMP_AFFINITY"))
	}
}

func TestABadValueIsNamed(t *testing.T) {
	for variable, value := range map[string]string{
		"NDTORCH_WORKERS": "many", "NDTORCH_INTRA_OP_THREADS": "1000000", "NDTORCH_INTER_OP_THREADS": "-1", "NDTORCH_MEMORY_LIMIT": "lots",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, value)
			_, err := Config{}.resolve(8)
			require.ErrorContains(t, err, variable+` is "`+value)
		})
	}
	_, err := Config{MaxQueued: -1}.resolve(8)
	require.ErrorContains(t, err, "MaxQueued is -1")
}
