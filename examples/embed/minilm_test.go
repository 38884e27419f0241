//go:build models

package main

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

var loadTime = flag.Duration("load", 4*time.Second, "how long the load test lasts")

const tolerance = 1e-5

type reference struct {
	Texts      []string
	Embeddings [][]float32
	Tokens     []struct {
		Text string
		IDs  []int
	}
}

// sentenceTransformers returns a folder for PYTHONPATH. The package is installed by itself, since
// conda-forge's recipe forbids the transformers 5 of the other tests, which the package supports.
func sentenceTransformers(t *testing.T) string {
	cache, err := home.CacheRoot()
	require.NoError(t, err)
	store := install.Store{Dir: cache, Progress: os.Stderr}
	prefix, err := store.Conda(t.Context(), "sentence-transformers", "--no-deps", "python=3.13", "sentence-transformers=5.3.0")
	require.NoError(t, err)
	return filepath.Join(prefix, "lib", "python3.13", "site-packages")
}

func export(t *testing.T) (folder string, want reference) {
	folder = t.TempDir()
	python := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/reference.py", folder)
	python.Env = append(os.Environ(), "PYTHONPATH="+sentenceTransformers(t))
	out, err := python.CombinedOutput()
	require.NoError(t, err, "%s", out)
	text, err := os.ReadFile(filepath.Join(folder, "reference.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &want))
	require.NotEmpty(t, want.Texts)
	require.NotEmpty(t, want.Tokens)
	return folder, want
}

func largestDifference(want, got []float32) (largest float64) {
	if len(want) != len(got) {
		return math.Inf(1)
	}
	for i := range want {
		largest = max(largest, math.Abs(float64(want[i]-got[i])))
	}
	return largest
}

func TestMiniLM(t *testing.T) {
	folder, want := export(t)

	t.Run("tokens match Hugging Face's", func(t *testing.T) {
		tokenizer, err := loadTokenizer(filepath.Join(folder, "vocab.txt"))
		require.NoError(t, err)
		for _, c := range want.Tokens {
			ids, err := tokenizer.encode(c.Text)
			require.NoError(t, err)
			require.Equal(t, c.IDs, ids, "%+.200q", c.Text)
		}
		t.Logf("%d texts", len(want.Tokens))
	})

	t.Run("embeddings match sentence-transformers'", func(t *testing.T) {
		got, err := start(t, folder, "-timeout=1m").embed(want.Texts...)
		require.NoError(t, err)
		require.Len(t, got, len(want.Texts))
		largest := 0.0
		for i, text := range want.Texts {
			difference := largestDifference(want.Embeddings[i], got[i])
			assert.Less(t, difference, tolerance, "%.60q", text)
			largest = max(largest, difference)
		}
		t.Logf("%d texts; the largest difference is %.1e", len(got), largest)
	})

	t.Run("load across a reload", func(t *testing.T) {
		const clients = 16
		p := start(t, folder)
		request := func(n int) error {
			i := n % len(want.Texts)
			got, err := p.embed(want.Texts[i])
			if err == nil && !(largestDifference(want.Embeddings[i], got[0]) < tolerance) {
				err = errors.Errorf("a wrong embedding for %.60q", want.Texts[i])
			}
			return err
		}
		began := time.Now()
		answered := underLoad(t, clients, request, func() {
			time.Sleep(*loadTime / 2)
			p.signal(syscall.SIGHUP)
			p.awaitLog("reloaded", 1)
			time.Sleep(*loadTime / 2)
		})
		t.Logf("%d requests from %d clients in %v", answered, clients, time.Since(began).Round(time.Second))
		assert.Greater(t, answered, int64(clients))
		assert.EqualValues(t, answered, p.metric(`embed_requests_total{status="200"}`))
		assert.EqualValues(t, 1, p.metric("ndtorch_models_open"))
		p.awaitMetric("ndtorch_arrays_open", 0)
	})
}
