package ndarray_test

import (
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/ndarray"
)

func Example() {
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	x := ndarray.FromSlice(m, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	weight := ndarray.FromSlice(m, []float32{0.5, 0, 0, 0.25, 0, 0.25}, 3, 2)

	// A failure anywhere in the chain comes out at the read.
	probabilities, err := ndarray.ToSlice[float32](x.MatMul(weight).Relu().Softmax(-1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", probabilities)
	// Output: [0.321 0.679 0.321 0.679]
}

// newManager keeps the other examples short.
func newManager(options ...ndarray.Option) *ndarray.NDManager {
	m, err := ndarray.NewManager(options...)
	if err != nil {
		log.Fatal(err)
	}
	return m
}

func ExampleNDManager_Scope() {
	m := newManager()
	defer m.Close()
	table := m.Arange(ndarray.Float32, 0, 6, 1).Reshape(3, 2)

	err := m.Scope(func(request *ndarray.NDManager) error {
		ids := ndarray.FromSlice(request, []int64{2, 0})
		mean := table.Embedding(ids).Mean(0) // Freed with the request, as ids is.
		fmt.Println(mean)
		return mean.Err()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: tensor([2., 3.])
}

func ExampleNDManager_Call() {
	m := newManager()
	defer m.Close()
	a := ndarray.FromSlice(m, []float32{1, 3, 2, 5})

	results, err := m.Call("aten::cummax", a, ndarray.Kw("dim", 0))
	if err != nil {
		log.Fatal(err)
	}
	values, indices := results[0].(*ndarray.NDArray), results[1].(*ndarray.NDArray)
	fmt.Println(values, indices)
	// Output: tensor([1., 3., 3., 5.]) tensor([0, 1, 1, 3])
}

func ExampleWithSeed() {
	m := newManager(ndarray.WithSeed(0))
	defer m.Close()
	fmt.Println(m.Randn(ndarray.Float32, 3)) // torch.manual_seed(0); torch.randn(3)
	// Output: tensor([ 1.5410, -0.2934, -2.1788])
}

func ExampleNDArray_Index() {
	m := newManager()
	defer m.Close()
	a := m.Arange(ndarray.Int64, 0, 12, 1).Reshape(3, 4)

	fmt.Println(a.Index(ndarray.All(), ndarray.Range(1, 3))) // a[:, 1:3]
	fmt.Println(a.Index(-1, ndarray.All().Step(-2)))         // a[-1, ::-2]
	fmt.Println(a.Index(a.GtScalar(8)))                      // a[a > 8]
	// Output:
	// tensor([[ 1,  2],
	//         [ 5,  6],
	//         [ 9, 10]])
	// tensor([11,  9])
	// tensor([ 9, 10, 11])
}

func ExampleNDArray_TopK() {
	m := newManager()
	defer m.Close()
	logits := ndarray.FromSlice(m, []float32{0, 3, 1, 2})

	probabilities, classes := logits.Softmax(-1).TopK(2, -1)
	fmt.Println(probabilities, classes)
	// Output: tensor([0.6439, 0.2369]) tensor([1, 3])
}

func ExampleNDArray_Conv2d() {
	m := newManager()
	defer m.Close()
	image, kernel := m.Ones(ndarray.Float32, 1, 1, 4, 4), m.Ones(ndarray.Float32, 1, 1, 3, 3)

	fmt.Println(image.Conv2d(kernel, nil, ndarray.ConvOptions{Stride: []int{2}, Padding: []int{1}}).Squeeze())
	// Output:
	// tensor([[4., 6.],
	//         [6., 9.]])
}

func ExampleCat() {
	m := newManager()
	defer m.Close()
	fmt.Println(ndarray.Cat(0, m.Zeros(ndarray.Int32, 2), m.Full(ndarray.Int32, 7, 1)))
	// Output: tensor([0, 0, 7], dtype=torch.int32)
}

func ExampleBuild() {
	m := newManager()
	defer m.Close()
	sentences := [][]int64{{101, 7, 102}, {101, 102}}

	padded := ndarray.Build(m, []int{2, 3}, func(dst []int64) error {
		for row, ids := range sentences {
			copy(dst[3*row:], ids)
		}
		return nil
	})
	fmt.Println(padded)
	// Output:
	// tensor([[101,   7, 102],
	//         [101, 102,   0]])
}

func ExampleNDManager_UpdateVariable() {
	m := newManager(ndarray.Isolated())
	defer m.Close()
	if err := m.SetVariable("count", m.Zeros(ndarray.Int64)); err != nil {
		log.Fatal(err)
	}

	err := m.UpdateVariable("count", func(old *ndarray.NDArray) *ndarray.NDArray { return old.AddScalar(1) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Variable("count"))
	// Output: tensor(1)
}
