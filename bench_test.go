package ndtorch_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// BenchmarkRequest times all that a service does for one request, on a model so
// small that the time is ndtorch's own. `make bench` compares real models with peers.
func BenchmarkRequest(b *testing.B) {
	row := []float32{1, 2, 3, 4}
	request := func(b *testing.B, net *model.Model) {
		m, err := ndarray.NewManager()
		if err == nil {
			defer m.Close()
			out, _ := net.Predict(b.Context(), m, ndarray.FromSlice(m, row, 1, 4))
			_, err = ndarray.ToSlice[float32](out.Array())
		}
		if err != nil {
			b.Error(err)
		}
	}
	load := func(b *testing.B, options ...model.Option) *model.Model {
		net, err := model.Load("model/testdata/exported/mlp.pt2", options...)
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, net.Close()) })
		b.ReportAllocs()
		b.ResetTimer()
		return net
	}
	crowd := func(options ...model.Option) func(*testing.B) {
		return func(b *testing.B) {
			net := load(b, options...)
			b.SetParallelism(max(1, 256/threads.Budget()))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request(b, net)
				}
			})
		}
	}
	b.Run("alone", func(b *testing.B) {
		for net := load(b); b.Loop(); {
			request(b, net)
		}
	})
	b.Run("crowd", crowd())
	b.Run("batched", crowd(model.WithBatching(64, time.Millisecond)))
}
