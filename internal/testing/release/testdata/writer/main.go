// Writer fills the working folder with files from arrayio. It is built against a release.
package main

import (
	"log"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	m, err := ndarray.NewManager()
	must(err)
	defer m.Close()
	type arrays = map[string]*ndarray.NDArray

	pairs := ndarray.FromSlice(m, []float32{0.1, -2, 3e10, 4e-10, 0, 6.5}, 3, 2)
	must(arrayio.Save("pairs.npy", arrays{"x": pairs}))
	rows, err := arrayio.CreateRows("streamed.npy", ndarray.Float32, 2)
	must(err)
	must(rows.Append(pairs))
	must(rows.Append(pairs))
	must(rows.Commit())

	// An array of each type, under the type's name.
	types := arrays{"scalar": ndarray.FromSlice(m, []float64{7}).Reshape(), "empty": m.Ones(ndarray.Float32, 0, 2)}
	add := func(dtypes ...ndarray.DType) {
		for _, dtype := range dtypes {
			types[string(dtype)] = m.Arange(ndarray.Float32, 0, 6, 1).Reshape(2, 3).To(dtype)
		}
	}
	add(ndarray.Bool, ndarray.Int8, ndarray.Int16, ndarray.Int32, ndarray.Int64, ndarray.Uint8, ndarray.Uint16, ndarray.Uint32,
		ndarray.Uint64, ndarray.Float16, ndarray.Float32, ndarray.Float64, ndarray.Complex64)
	must(arrayio.Save("types.npz", types))
	add(ndarray.BFloat16, ndarray.Float8E4M3FN, ndarray.Float8E5M2)
	must(arrayio.Save("types.safetensors", types))

	for _, extension := range []string{".npz", ".safetensors"} {
		must(arrayio.Save("pairs"+extension, arrays{"x": pairs, "id": ndarray.FromSlice(m, []int64{7, 8, 9})}))
		must(arrayio.Save("lookup"+extension, arrays{
			"tokens": ndarray.FromSlice(m, []int64{1, 2, 3, 4, 5, 6}, 2, 3), "scale": ndarray.FromSlice(m, []float32{1, 0.5}),
		}))
	}
}
