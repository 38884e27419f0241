// Copy this file beside your model, and change modelPath and inputShape:
//
//	go test -bench . -count 10 > old.txt
//	NDTORCH_INTRA_OP_THREADS=1 go test -bench . -count 10 > new.txt
//	benchstat old.txt new.txt
//
// The engine's threads are fixed when it starts, so compare those in separate runs, not with -cpu.
package benchmark

import (
	"context"
	"testing"
	"time"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

const modelPath = "../../model/testdata/exported/mlp.pt2"

var inputShape = []int{1, 4}

// BenchmarkOneCaller gives the latency of a request to an idle engine.
func BenchmarkOneCaller(b *testing.B) {
	request := prepare(b)
	defer ndtest.ReportNative(b)()
	for b.Loop() {
		if err := request(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkManyCallers gives the throughput under load, as wall time for each request.
func BenchmarkManyCallers(b *testing.B) { manyCallers(b) }

// BenchmarkManyCallersBatched is the same, with requests merged.
func BenchmarkManyCallersBatched(b *testing.B) {
	manyCallers(b, model.WithBatching(32, time.Millisecond))
}

func manyCallers(b *testing.B, options ...model.Option) {
	request := prepare(b, options...)
	b.SetParallelism(32) // Callers for each CPU.
	defer ndtest.ReportNative(b)()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := request(); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// prepare loads the model, and returns all that a server would do for one request.
func prepare(b *testing.B, options ...model.Option) (request func() error) {
	net, err := model.Load(modelPath, options...)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = net.Close() })
	input, err := ndarray.ToSlice[float32](ndtest.NewManager(b).Randn(ndarray.Float32, inputShape...))
	if err != nil {
		b.Fatal(err)
	}

	return func() error {
		m, err := ndarray.NewManager()
		if err != nil {
			return err
		}
		defer m.Close()
		out, err := net.Predict(context.Background(), m, ndarray.FromSlice(m, input, inputShape...))
		if err != nil {
			return err
		}
		_, err = ndarray.ToSlice[float32](out.Array())
		return err
	}
}
