package ndarray_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func BenchmarkAdd16(b *testing.B) {
	m := ndtest.NewManager(b)
	x, y := m.Ones(ndarray.Float32, 16), m.Ones(ndarray.Float32, 16)
	require.NoError(b, x.Add(y).Err())
	defer ndtest.ReportNative(b)()
	for b.Loop() {
		_ = x.Add(y).Close()
	}
}

// With -cpu, this shows whether goroutines that have their own managers wait for each other.
func BenchmarkAdd16Parallel(b *testing.B) {
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		m := ndtest.NewManager(b)
		x, y := m.Ones(ndarray.Float32, 16), m.Ones(ndarray.Float32, 16)
		for pb.Next() {
			_ = x.Add(y).Close()
		}
	})
}

func BenchmarkAdd16ByName(b *testing.B) {
	m := ndtest.NewManager(b)
	x, y := m.Ones(ndarray.Float32, 16), m.Ones(ndarray.Float32, 16)
	b.ReportAllocs()
	for b.Loop() {
		results, err := m.Call("aten::add", x, y)
		if err != nil {
			b.Fatal(err)
		}
		_ = results[0].(*ndarray.NDArray).Close()
	}
}

func BenchmarkCopy4MB(b *testing.B) {
	m := ndtest.NewManager(b)
	data := slices.Repeat([]float32{1}, 1<<20)
	a := ndarray.FromSlice(m, data)
	require.NoError(b, a.Err())
	var kept []float32
	run := func(name string, once func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(4 * len(data)))
			for b.Loop() {
				once()
			}
		})
	}
	run("MakeAndCopy", func() {
		fresh := make([]float32, len(data))
		copy(fresh, data)
		kept = fresh
	})
	run("FromSlice", func() { _ = ndarray.FromSlice(m, data).Close() })
	run("ToSlice", func() { kept, _ = ndarray.ToSlice[float32](a) })
	_ = kept
}
