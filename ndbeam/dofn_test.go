package ndbeam

import (
	"context"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/memfs"
	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
)

// bundle drives the DoFn as a runner would, and keeps what it emits.
type bundle struct {
	*predictFn
	t        *testing.T
	results  []Row
	failures []Failure
}

func begin(t *testing.T, config Config) *bundle {
	b := &bundle{predictFn: newPredictFn(config), t: t}
	require.NoError(t, b.Setup(t.Context()))
	b.StartBundle(b.emit, b.fail)
	return b
}

func (b *bundle) emit(_ beam.EventTime, row Row)         { b.results = append(b.results, row) }
func (b *bundle) fail(_ beam.EventTime, failure Failure) { b.failures = append(b.failures, failure) }

func (b *bundle) add(rows ...Row) *bundle {
	for _, row := range rows {
		require.NoError(b.t, b.ProcessElement(b.t.Context(), window.GlobalWindow{}, 0, row, b.emit, b.fail))
	}
	return b
}

func (b *bundle) finish() error { return b.FinishBundle(b.t.Context(), b.emit, b.fail) }

func TestRowsWaitForAFullBatchOfTheirOwnShape(t *testing.T) {
	b := begin(t, Config{Path: counts, BatchSize: 3})
	b.add(repeated(0, 1, 2), repeated(1, 2, 5), repeated(2, 3, 2))
	assert.Empty(t, b.results)
	b.add(repeated(3, 4, 2))
	assert.Equal(t, []Row{counted(0, 1, 2), counted(2, 3, 2), counted(3, 4, 2)}, b.results)
	require.NoError(t, b.finish())
	assert.Equal(t, []Row{counted(1, 2, 5)}, b.results[3:])
}

func TestManyShapesDoNotPileUp(t *testing.T) {
	b := begin(t, Config{Path: counts})
	var want []Row
	for n := 1; n <= 3*maxPartial; n++ {
		b.add(repeated(n, 7, n))
		want = append(want, counted(n, 7, n))
		require.LessOrEqual(t, n-len(b.results), maxPartial)
	}
	require.NoError(t, b.finish())
	assert.ElementsMatch(t, want, b.results)
}

func TestABadRowTouchesNoOther(t *testing.T) {
	short, unknown := repeated(3, 1, 2), repeated(4, 1, 2)
	short.Tensors[1].Data = short.Tensors[1].Data[:8]
	unknown.Tensors[1].DType = "long"
	b := begin(t, Config{Path: counts})
	require.NoError(t, b.add(repeated(0, 1, 2), repeated(1, 99, 2), repeated(2, 3, 2), short, unknown, Row{ID: "5"}).finish())

	assert.Equal(t, []Row{counted(0, 1, 2), counted(2, 3, 2)}, b.results)
	want := map[string]string{"1": "out of range", "3": "8 bytes of data", "4": `unknown dtype "long"`, "5": "input_ids"}
	require.Len(t, b.failures, len(want))
	for _, failure := range b.failures {
		require.Contains(t, want, failure.ID)
		assert.Contains(t, failure.Error, want[failure.ID])
	}
}

func TestOutputsAreNamedByTheirKeys(t *testing.T) {
	pixels := NewTensor(make([]float32, 3*224*224), 3, 224, 224)
	b := begin(t, Config{Path: "../examples/classify/testdata/colors/model.pt2"})
	require.NoError(t, b.add(Row{Tensors: []Tensor{pixels}}).finish())
	want := NewTensor([]float32{0, 0, 0})
	want.Name = "logits"
	assert.Equal(t, []Row{{Tensors: []Tensor{want}}}, b.results)
}

func TestWhatIsNoRowsFaultFailsTheBundle(t *testing.T) {
	b := begin(t, Config{Path: counts}).add(repeated(0, 1, 2))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, b.FinishBundle(ctx, b.emit, b.fail), context.Canceled)
	assert.Empty(t, b.failures)

	// A model that returns a mean over its batch.
	b = begin(t, Config{Path: "../cmd/ndtorch/testdata/run/centred.pt2"})
	width := b.net.Signature().Inputs[0].Shape[1]
	err := b.run(t.Context(), []element{{Row: Row{Tensors: []Tensor{NewTensor(make([]float32, width))}}}}, b.emit, b.fail)
	assert.ErrorIs(t, err, rows.ErrNotRows)
	assert.Empty(t, b.failures)
}

func TestUnfitModelsAreRefused(t *testing.T) {
	for path, want := range map[string]string{
		"absent.pt2":                    "no such file",
		"nowhere://net.pt2":             "not registered",
		"memfs://absent.pt2":            "fetch the model",
		fixture("exported/counter.pt2"): "writes its own state",
	} {
		err := newPredictFn(Config{Path: path}).Setup(t.Context())
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
	assert.ErrorContains(t, newPredictFn(Config{Path: counts, Precision: "fp4"}).Setup(t.Context()), "unknown precision")

	oneRow := model.Signature{Inputs: []model.Spec{{Name: "x", Shape: []int{1, 4}}}}
	assert.ErrorContains(t, checkSignature(oneRow, 32), `"x" is fixed at 1`)
	assert.NoError(t, checkSignature(oneRow, 1))

	_, s := beam.NewPipelineWithRoot()
	assert.Panics(t, func() { Predict(s, Config{}, beam.Create(s, Row{})) })
}

func TestAModelComesFromAnyBeamFileSystem(t *testing.T) {
	data, err := os.ReadFile(counts)
	require.NoError(t, err)
	memfs.Write("memfs://models/counts.pt2", data)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)

	b := begin(t, Config{Path: "memfs://models/counts.pt2"})
	require.NoError(t, b.add(repeated(0, 1, 2)).finish())
	assert.Equal(t, []Row{counted(0, 1, 2)}, b.results)
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestCopiesShareOneModelUntilTheLastIsDropped(t *testing.T) {
	original := newPredictFn(Config{Path: counts})
	copies := make([]*predictFn, 8)
	var group sync.WaitGroup
	for i := range copies {
		copies[i] = &predictFn{Key: original.Key, Path: original.Path, BatchSize: original.BatchSize}
		group.Go(func() { assert.NoError(t, copies[i].Setup(t.Context())) })
	}
	group.Wait()
	net := copies[0].net
	for _, f := range copies {
		assert.Same(t, net, f.net)
	}

	clear(copies)
	assert.Eventually(t, func() bool {
		runtime.GC()
		_, err := net.Predict(t.Context(), nil)
		return errors.Is(err, model.ErrClosed)
	}, time.Minute, 10*time.Millisecond)
}

func TestValuesChecksTheTensor(t *testing.T) {
	values, err := Values[int64](NewTensor([]int{1, 2, 3, 4}, 2, 2))
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 2, 3, 4}, values)
	_, err = Values[float32](NewTensor([]int{1}))
	assert.ErrorContains(t, err, "is int64, not float32")
	_, err = Values[int](NewTensor([]int{1, 2}, -1, -2))
	assert.ErrorContains(t, err, "shape [-1 -2]")
}
