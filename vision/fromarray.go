package vision

import (
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// FromArray returns the image in an array of shape [height, width] or [channels,
// height, width], or in a batch of one. One channel gives an *image.Gray, three an
// *image.RGBA, and four an *image.NRGBA. The array is uint8, or of floats from 0 to
// 1, which are clamped and rounded.
func FromArray(a *ndarray.NDArray) (image.Image, error) {
	img, err := fromArray(a)
	return img, errors.Wrap(err, "vision: from array")
}

func fromArray(a *ndarray.NDArray) (image.Image, error) {
	shape := a.Shape()
	if err := a.Err(); err != nil {
		return nil, err
	}
	switch {
	case len(shape) == 2:
		shape = []int{1, shape[0], shape[1]}
	case len(shape) == 4 && shape[0] == 1:
		shape = shape[1:]
	}
	if len(shape) != 3 || shape[0] != 1 && shape[0] != 3 && shape[0] != 4 {
		return nil, errors.Errorf("shape %v is not [height, width] or [1, 3 or 4 channels, height, width]", a.Shape())
	}
	if err := rgb.CheckSize(shape[2], shape[1], MaxPixels); err != nil {
		return nil, err
	}
	planes, err := toBytes(a)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, shape[2], shape[1])
	switch shape[0] {
	case 1:
		return &image.Gray{Pix: planes, Stride: bounds.Dx(), Rect: bounds}, nil
	case 3:
		return &image.RGBA{Pix: interleave(planes, 3), Stride: 4 * bounds.Dx(), Rect: bounds}, nil
	}
	return &image.NRGBA{Pix: interleave(planes, 4), Stride: 4 * bounds.Dx(), Rect: bounds}, nil
}

func toBytes(a *ndarray.NDArray) ([]uint8, error) {
	switch {
	case a.DType() == ndarray.Uint8:
		return ndarray.ToSlice[uint8](a)
	case !isFloat(a):
		return nil, errors.Errorf("the array is %s; convert it to uint8, or to floats from 0 to 1", a.DType())
	case a.DType() != ndarray.Float32:
		a = a.To(ndarray.Float32)
		defer func() { _ = a.Close() }()
	}
	var out []uint8
	err := ndarray.View(a, func(data []float32) error {
		out = make([]uint8, len(data))
		for i, v := range data {
			if v > 0 { // false of NaN too
				out[i] = uint8(min(v, 1)*255 + 0.5)
			}
		}
		return nil
	})
	return out, err
}

func interleave(planes []uint8, channels int) []uint8 {
	n := len(planes) / channels
	pix := make([]uint8, 4*n)
	for i := range n {
		rgb.Put(pix[4*i:], planes[i], planes[n+i], planes[2*n+i])
		if channels == 4 {
			pix[4*i+3] = planes[3*n+i]
		}
	}
	return pix
}

func isFloat(a *ndarray.NDArray) bool {
	code, ok := tensor.ParseDType(string(a.DType()))
	return ok && code.Kind() == tensor.Float
}
