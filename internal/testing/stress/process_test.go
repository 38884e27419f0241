package stress_test

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"runtime"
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
