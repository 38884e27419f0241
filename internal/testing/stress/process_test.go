package stress_test

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestEverNewLengthsLevelOffAndTrimGivesMemoryBack(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_INTRA_OP_THREADS=1") {
		return
	}
	runtime.LockOSThread() // Each thread has a cache of its own to fill, which would blur where the level is reached.
	m := ndtest.NewManager(t)
	weight := m.Ones(ndarray.Float32, 32, 32, 5)
	// What malloc keeps for reuse comes and goes by tens of megabytes, so the level is read after a Trim.
	convolve := func(lengths int) (rss, trimmed int) {
		// The race detector's own memory follows the calls made and Go's heap, so both are the same each time.
		for i := range 2000 {
			if i%50 == 0 {
				runtime.GC()
			}
			// Long and short alternate, so that the largest size is seen early.
			length := 100 + i%lengths*1237%2000
			require.NoError(t, m.Scope(func(s *ndarray.NDManager) error {
				y := s.Ones(ndarray.Float32, 2, 32, length).Conv1d(weight, nil, ndarray.ConvOptions{})
				ndtest.AssertValues(t, []float32{32 * 5}, y.Index(1, 31, -1), 0)
				return y.Err()
			}))
		}
		debug.FreeOSMemory()
		rss = testenv.Status(t, "VmRSS")
		started(t).Trim()
		return rss, testenv.Status(t, "VmRSS")
	}
	_, early := convolve(300)
	untrimmed, late := convolve(2000)
	t.Logf("RSS in KiB: %d after 300 lengths and %d after 2,000, which was %d before Trim", early, late, untrimmed)
	assert.Less(t, late, early*110/100)
	assert.Less(t, late, untrimmed)
}

func TestAProcessEndsCleanlyDuringInference(t *testing.T) {
	for how, want := range map[string]string{"exit": "exit status 7", "killed": "signal: terminated", "graceful": "exit status 7"} {
		t.Run(how, func(t *testing.T) {
			if testenv.InChild(t) {
				serveUntilEnded(t, how)
			}
			cmd := testenv.ChildCommand(t)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			require.NoError(t, cmd.Start())
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				if lines.Text() == "running" && how != "exit" {
					require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
				}
			}
			require.EqualError(t, cmd.Wait(), want)
			assert.Empty(t, stderr.String())
		})
	}
}

func serveUntilEnded(t *testing.T, how string) {
	terminated := make(chan os.Signal, 1)
	if how == "graceful" {
		signal.Notify(terminated, syscall.SIGTERM)
	}
	net, m := open(t, fixture("script/spin.pt")), ndtest.NewManager(t)
	x := m.Ones(ndarray.Float32, 1<<18)
	for range 8 {
		go func() {
			for m.Scope(func(s *ndarray.NDManager) error { _, err := net.Predict(t.Context(), s, x, 200); return err }) == nil {
				runtime.Gosched()
			}
		}()
	}
	require.Eventually(t, func() bool { return held(t).Running > 0 }, time.Minute, time.Millisecond)
	fmt.Println("running")
	if how != "exit" {
		<-terminated
		require.NoError(t, net.Close())
		require.Zero(t, held(t).Running)
	}
	os.Exit(7)
}
