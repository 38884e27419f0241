package threads_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestAThreadThatWasMovedFollowsALargerCpuset(t *testing.T) {
	testenv.DependOnSources()
	program := filepath.Join(t.TempDir(), "affinity")
	build := append(strings.Fields(cmp.Or(os.Getenv("CXX"), "g++")), "-I", testenv.Root(), "-o", program, "testdata/affinity.cpp")
	out, err := exec.CommandContext(t.Context(), build[0], build[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", out)

	for name, c := range map[string]struct {
		masks          string // the cpuset, the user's mask, the taken CPUs and the later cpuset
		movedTo, final int
	}{
		"a cpuset":        {"0011 1111 0001 1111", 0b0010, 0b1111},
		"taskset":         {"1111 0110 0010 1111", 0b0100, 0b0110},
		"no CPU is spare": {"0011 1111 0011 1111", 0, 0b1111},
	} {
		out, err := testenv.Command(t, program, strings.Fields(c.masks)...).Output()
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(c.movedTo, c.final), string(out), name)
	}
}
