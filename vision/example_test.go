package vision_test

import (
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/vision"
)

func Example() {
	m, err := ndarray.NewManager()
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	photo, err := vision.Open("testdata/photos/turned.jpg")
	if err != nil {
		log.Fatal(err)
	}
	batch := vision.ImageNet().Apply(m, photo) // ready for Model.Predict
	fmt.Println(batch.DType(), batch.Shape())
	// Output: float32 [1 3 224 224]
}

func ExampleResize() {
	photo, err := vision.Open("testdata/photos/colour.jpg")
	if err != nil {
		log.Fatal(err)
	}
	small, err := vision.Resize(photo, 224, vision.Bicubic)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(photo.Bounds().Size(), small.Bounds().Size())
	// Output: (640,480) (298,224)
}
