package benchmark

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheBenchmarksRunAndHoldNothing(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$", "-test.bench=.", "-test.benchtime=200x").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, name := range []string{"OneCaller", "ManyCallers", "ManyCallersBatched"} {
		assert.Regexp(t, `Benchmark`+name+`(-\d+)?\s+200\s.* ns/op.* native-B/op\s+0 native-held-B/op`, string(out))
	}
}
