package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// benchArgs starts from the briefest run: one thread setting, for a millisecond.
func benchArgs(path, flags string) []string {
	if !strings.Contains(flags, "--threads") {
		flags += " --threads default"
	}
	return append([]string{"bench", path, "--time", "1ms"}, strings.Fields(flags)...)
}

func TestBenchSweepsAndRecommends(t *testing.T) {
	file := filepath.Join(t.TempDir(), "results.txt")
	out := succeed(t, benchArgs(exportedFixtures+"mlp.pt2", "--threads default,1x1 --callers 1,3 --count 2 --profile --benchstat "+file)...)
	assert.Contains(t, out, "input input=2x4:float32")
	assert.Len(t, regexp.MustCompile(`(?m)^exported +(default|1x1) +[13] +[\d,.]+( +[\d.]+ [nµm]?s){3}$`).FindAllString(out, -1), 4, out)
	assert.Regexp(t, `Recommended \(precision exported\): engine.Config\{(Threads: threads.Config\{Workers: 1, IntraOp: 1\})?\}`, out)
	assert.Regexp(t, `(?s)operator +steps.*::linear +2 .*total`, out)

	written, err := os.ReadFile(file)
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^BenchmarkPredict/precision=exported/threads=\w+/callers=[13]-\d+\t[1-9]\d*\t[\d.]+ ns/op\t\d+ p50-ns\t\d+ p99-ns$`)
	assert.Len(t, line.FindAll(written, -1), 8, string(written))
}

func TestBenchRunsEachKindOfModel(t *testing.T) {
	for _, c := range []struct{ path, flags, want string }{
		{exportedFixtures + "lookup.pt2", "--shape 7", "=7:int64"},
		{exportedFixtures + "counter.pt2", "--callers 4", "x=2:float32"},
		{scriptFixtures + "conv_traced.pt", "", "input=2x3x4x4:float32"},
		{scriptFixtures + "defaults.pt", "--shape mask=scalar:bool --shape 3 --benchstat -", "[x=3:float32 mask=scalar:bool]\ngoos: "},
	} {
		assert.Contains(t, succeed(t, benchArgs(c.path, c.flags)...), c.want)
	}
}

func TestBenchNamesTheMistake(t *testing.T) {
	mlp := exportedFixtures + "mlp.pt2"
	for _, c := range []struct {
		path, flags string
		status      int
		want        string
	}{
		{mlp, "--callers 0", exitUsage, "--callers takes numbers from 1"},
		{mlp, "--callers 999999999", exitUsage, "--callers takes numbers from 1"},
		{mlp, "--threads 2", exitUsage, "such as 4x2"},
		{mlp, "--precision fp16", exitUsage, `not "fp16"`},
		{mlp, "--count 0", exitUsage, "must be positive"},
		{mlp, "--shape 1,4", exitUsage, "write [NAME=]1x3x224x224[:DTYPE]"},
		{mlp, "--shape 1x4:float", exitUsage, "such as float32"},
		{mlp, "--shape x=1x4", exitUsage, `tensors are ["input"]`},
		{mlp, "--shape 1x4 --shape 1x4", exitUsage, "there are 2 shapes"},
		{mlp, "--benchstat " + mlp, exitUsage, "overwrite the model"},
		{scriptFixtures + "defaults.pt", "", exitUsage, `the shape of "x"; add --shape`},
		{mlp, "--shape 1x5", exitFailure, "input=1x5:float32"},
		{mlp, "--benchstat missing/out.txt", exitFailure, "create a file in missing"},
		{scriptFixtures + "conv_traced.pt", "--precision bf16", exitFailure, "torch.export.save"},
		{scriptFixtures + "conv_traced.pt", "--profile", exitFailure, "torch.export.save"},
		{arrayFixtures + "plain.npy", "", exitFailure, "a NumPy array"},
	} {
		stdout, stderr, status := ndtorch(t, benchArgs(c.path, c.flags)...)
		assert.Equal(t, c.status, status, c.flags)
		assert.Contains(t, stderr, c.want)
		assert.Empty(t, stdout)
	}
}

func TestBenchLeavesNoFileWhenInterrupted(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(500*time.Millisecond, cancel).Stop()
	var stderr strings.Builder
	status := execute(ctx, benchArgs(exportedFixtures+"mlp.pt2", "--time 1h --benchstat "+filepath.Join(dir, "out.txt")), io.Discard, &stderr)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr.String(), "interrupted")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestBindShapesFallsBackToTheFile(t *testing.T) {
	of := func(dtype tensor.DType, shape ...int) tensor.Type { return tensor.Type{DType: dtype, Shape: shape} }
	inputs, err := bindShapes([]program.Spec{
		{Name: "ids", Annotation: "Tensor", Type: of(tensor.Int64, -1, -1), Example: []int{2, 9}},
		{Name: "rows", Annotation: "Tensor", Type: of(tensor.Float64, -1, 3)},
		{Name: "k", Annotation: "int", Optional: true},
		{Name: "mask", Annotation: "Optional[Tensor]", Optional: true},
	}, []benchInput{{Name: "mask", Type: of(0, 4)}})
	require.NoError(t, err)
	assert.Equal(t, []benchInput{
		{"ids", of(tensor.Int64, 2, 9), false}, {"rows", of(tensor.Float64, 1, 3), false}, {"mask", of(tensor.Float32, 4), true},
	}, inputs)
}

func TestRecommendFavoursTheDefaultOnlyWithinNoise(t *testing.T) {
	ran := func(name string, alone, crowded float64) outcome {
		setting, err := parseThreads(name)
		require.NoError(t, err)
		return outcome{setting: setting, trialResult: trialResult{Samples: [][]sample{{{Rate: alone}}, {{Rate: crowded}}}}}
	}
	for _, c := range []struct {
		rivals []outcome
		want   string
		share  float64
	}{
		{[]outcome{ran("throughput", 100, 200), ran("default", 97, 200)}, "default", 0.97},
		{[]outcome{ran("default", 90, 200), ran("throughput", 100, 200)}, "throughput", 1},
		{[]outcome{ran("latency", 100, 100), ran("2x2", 80, 180), ran("throughput", 50, 200)}, "2x2", 0.8},
	} {
		best, share := recommend(c.rivals)
		assert.Equal(t, c.want, best.name)
		assert.InDelta(t, c.share, share, 1e-9)
	}
}
