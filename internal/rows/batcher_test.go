package rows_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type array = *ndarray.NDArray

// batch has one integer in each row. The model sees them as a vector, and counts its calls.
func batch(model func(array) array, calls *int, values ...int64) rows.Batch {
	return rows.Batch{
		Rows:  len(values),
		Types: []tensor.Type{{DType: tensor.Int64}},
		Data:  func(_, row int) []byte { return binary.NativeEndian.AppendUint64(nil, uint64(values[row])) },
		Call: func(_ context.Context, _ *core.Manager, inputs []*core.Array) ([]rows.Named, error) {
			*calls++
			y := model((array)(inputs[0]))
			return []rows.Named{{Name: "y", Array: (*core.Array)(y)}}, y.Err()
		},
	}
}

func run(t *testing.T, b *rows.Batcher, batch rows.Batch) ([]int64, error) {
	outputs, err := b.Run(t.Context(), (*core.Manager)(ndtest.NewManager(t)), batch, 0, batch.Rows)
	if err != nil {
		return nil, err
	}
	require.Equal(t, batch.Rows, outputs[0].Shape[0])
	values := make([]int64, outputs[0].Len())
	_, err = binary.Decode(outputs[0].Data, binary.NativeEndian, values)
	return values, err
}

// layered gives [2, rows], as an LSTM with two layers gives its state.
func layered(x array) array { return ndarray.Stack(0, x, x.Neg()) }

func TestRowsAreFoundInAnyDimension(t *testing.T) {
	for name, c := range map[string]struct {
		model   func(array) array
		exactly int
		calls   int // for two batches
	}{
		"first":                {model: func(x array) array { return layered(x).Transpose(0, 1) }, calls: 3},
		"second":               {model: layered, calls: 3},
		"last of three":        {model: func(x array) array { return layered(x).Unsqueeze(0) }, calls: 3},
		"first, fixed":         {model: func(x array) array { return layered(x).Transpose(0, 1) }, exactly: 2, calls: 3},
		"second, fixed":        {model: layered, exactly: 2, calls: 3},
		"fixed without saying": {model: func(x array) array { return layered(x.Reshape(2)) }, calls: 5},
	} {
		t.Run(name, func(t *testing.T) {
			b, calls := &rows.Batcher{Exactly: c.exactly}, 0
			for range 2 {
				got, err := run(t, b, batch(c.model, &calls, 3, 5))
				require.NoError(t, err)
				assert.Equal(t, []int64{3, -3, 5, -5}, got)
			}
			assert.Equal(t, c.calls, calls)
		})
	}
}

func TestRowsThatShowNothingTeachNothing(t *testing.T) {
	b := &rows.Batcher{Exactly: 2}
	for _, c := range [][2][]int64{{{0, 0}, {0, 0, 0, 0}}, {{7}, {7, -7}}, {{3, 5}, {3, -3, 5, -5}}} {
		got, err := run(t, b, batch(layered, new(int), c[0]...))
		require.NoError(t, err)
		assert.Equal(t, c[1], got)
	}
}

func TestAnOutputThatOnlyLooksLikeRowsIsRefused(t *testing.T) {
	for name, model := range map[string]func(array) array{
		"summed over the rows": func(x array) array { return layered(x.Sum()) },
		"one for each pair":    func(x array) array { return x.Unsqueeze(0).Mul(x.Mul(x).Unsqueeze(1)) },
		"a single number":      func(x array) array { return x.Sum() },
	} {
		for _, exactly := range []int{0, 2} {
			_, err := run(t, &rows.Batcher{Exactly: exactly}, batch(model, new(int), 3, 5))
			assert.ErrorIs(t, err, rows.ErrNotRows, "%s, exactly %d", name, exactly)
		}
	}
	_, err := run(t, &rows.Batcher{FirstOnly: true}, batch(layered, new(int), 3, 5))
	assert.ErrorIs(t, err, rows.ErrNotRows)
}

func TestAFixedBatchMayDependOnItsOrder(t *testing.T) {
	got, err := run(t, &rows.Batcher{Exactly: 3}, batch(func(x array) array { return x.CumSum(0) }, new(int), 1, 2, 4))
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 3, 7}, got)
}

func TestAStatefulModelIsTriedOnACopy(t *testing.T) {
	for _, exactly := range []int{0, 2} {
		calls := 0
		b := batch(layered, &calls, 3, 5)
		b.CallCopy = batch(layered, new(int)).Call
		got, err := run(t, &rows.Batcher{Stateful: true, Exactly: exactly}, b)
		require.NoError(t, err)
		assert.Equal(t, []int64{3, -3, 5, -5}, got)
		assert.Equal(t, 1, calls)
	}
}

func TestTheRowsAtFaultAreFoundAndTheRestKeepTheirOrder(t *testing.T) {
	m := ndtest.NewManager(t)
	table := ndarray.FromSlice(m, []int64{10, 11, 12})
	var seen []int // a refused row is negated
	outcomes := rows.Outcomes{
		Done: func(begin, end int, _ []rows.Output) error {
			for row := begin; row < end; row++ {
				seen = append(seen, row)
			}
			return nil
		},
		Refused: func(row int, _ error) error { seen = append(seen, -row); return nil },
	}
	b := batch(func(x array) array { return table.IndexSelect(0, x) }, new(int), 0, 9, 1, 2, 2, 9, 0)
	require.NoError(t, new(rows.Batcher).RunAll(t.Context(), (*core.Manager)(m), b, outcomes))
	assert.Equal(t, []int{0, -1, 2, 3, 4, -5, 6}, seen)

	broken := errors.New("no row's fault")
	b.Call = func(context.Context, *core.Manager, []*core.Array) ([]rows.Named, error) {
		return nil, rows.Fatal(broken)
	}
	assert.ErrorIs(t, new(rows.Batcher).RunAll(t.Context(), (*core.Manager)(m), b, outcomes), broken)
}
