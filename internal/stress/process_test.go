package stress_test

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestEverNewLengthsLevelOffAndTrimGivesMemoryBack(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	m := ndtest.NewManager(t)
	weight := m.Ones(ndarray.Float32, 32, 32, 5)
	convolve := func(from, to int) int {
		var wg sync.WaitGroup
		for worker := range 4 {
			wg.Go(func() {
				for i := from + worker; i < to; i += 4 {
					// Long and short alternate, so that the largest size is seen early.
					length := 100 + i*1237%2000
					assert.NoError(t, m.Scope(func(s *ndarray.NDManager) error {
						y, err := s.Call("aten::conv1d", s.Ones(ndarray.Float32, 2, 32, length), weight)
						if err == nil {
							ndtest.AssertValues(t, []float32{32 * 5}, y[0].(*ndarray.NDArray).Index(1, 31, -1), 0)
						}
						return err
					}))
				}
			})
		}
		wg.Wait()
		return testenv.Status(t, "VmRSS")
	}
	half, all := convolve(0, 1000), convolve(1000, 2000)
	started(t).Trim()
	trimmed := testenv.Status(t, "VmRSS")
	t.Logf("RSS in KiB: %d after 1,000 lengths, %d after 2,000, %d after Trim", half, all, trimmed)
	assert.Less(t, all, half*110/100)
	assert.Less(t, trimmed, all)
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
