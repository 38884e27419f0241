package arrayio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndarray"
)

func ExampleLoad() {
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	// Saved by torch.save({"model": net.state_dict(), "epoch": 3, ...}, path).
	tensors, err := arrayio.Load(m, "testdata/checkpoint.pt")
	if err != nil {
		log.Fatal(err)
	}
	weight := tensors["model.0.weight"]
	fmt.Println(weight.DType(), weight.Shape())
	// Output: float32 [3 2]
}

func ExampleWrite() {
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	var file bytes.Buffer
	scores := ndarray.FromSlice(m, []float32{0.25, 0.75})
	if err := arrayio.Write(&file, arrayio.Safetensors, map[string]*ndarray.NDArray{"scores": scores}); err != nil {
		log.Fatal(err)
	}
	again, err := arrayio.Read(m, bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ndarray.ToSlice[float32](again["scores"]))
	// Output: [0.25 0.75] <nil>
}

func ExampleOpenRows() {
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	r, err := arrayio.OpenRows("testdata/plain.npy")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()

	for err == nil {
		// Each batch is freed with its scope.
		err = m.Scope(func(scope *ndarray.NDManager) error {
			rows, err := r.Next(scope, 3)
			if err == nil {
				fmt.Println(rows.Shape())
			}
			return err
		})
	}
	if !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
	// Output:
	// [3 3 2]
	// [1 3 2]
}
