package model_test

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func scriptPath(name string) string { return filepath.Join("testdata", "script", name+".pt") }

// open loads a model that closes with the test.
func open(t testing.TB, path string, options ...model.Option) *model.Model {
	t.Helper()
	net, err := model.Load(path, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, net.Close()) })
	return net
}

func predict(t testing.TB, net *model.Model, m *ndarray.NDManager, inputs ...any) model.Output {
	t.Helper()
	out, err := net.Predict(t.Context(), m, inputs...)
	require.NoError(t, err)
	return out
}

func stats(t testing.TB) engine.Stats {
	t.Helper()
	e, err := engine.Get()
	require.NoError(t, err)
	return e.Stats()
}

// balanced fails the test unless it ends with the counts and bytes that it began with.
func balanced(t *testing.T) {
	require.NoError(t, open(t, scriptPath("mlp")).Close()) // The first load warms caches that stay.
	before := stats(t)
	t.Cleanup(func() {
		after := stats(t)
		after.PeakNativeBytes = before.PeakNativeBytes
		assert.Equal(t, before, after)
	})
}

// await waits until the engine has that many calls running and queued.
func await(t *testing.T, running, queued int64) {
	t.Helper()
	require.Eventually(t, func() bool { s := stats(t); return s.Running == running && s.Queued == queued }, time.Minute, time.Millisecond)
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func captureLog(t *testing.T) logLines {
	lines, old := make(logLines, 100), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(lines, nil)))
	t.Cleanup(func() { slog.SetDefault(old) })
	return lines
}
