package vision

import (
	"image"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/ndarray"
)

// ToArray returns img as a float32 array of shape [3, height, width] with values
// from 0 to 1, as torchvision's ToTensor does. It belongs to m.
func ToArray(m *ndarray.NDManager, img image.Image) *ndarray.NDArray {
	size, err := sizeOf(img)
	if err != nil {
		return failed(m, errors.Wrap(err, "vision: to array"))
	}
	return ndarray.Build(m, []int{3, size.Y, size.X}, func(dst []float32) error {
		unitLevels.fill(dst, rgb.From(img))
		return nil
	})
}

// Normalize returns (a - mean) / std, which belongs to m. The array's last three
// dimensions are channels, height and width; mean and std have a value for each
// channel, or one for all.
func Normalize(m *ndarray.NDManager, a *ndarray.NDArray, mean, std []float32) *ndarray.NDArray {
	var out *ndarray.NDArray
	err := m.Scope(func(scope *ndarray.NDManager) error {
		if err := checkNormalize(a, mean, std); err != nil {
			return err
		}
		perChannel := func(v []float32) *ndarray.NDArray {
			return ndarray.FromSlice(scope, v, len(v), 1, 1).To(a.DType())
		}
		out = m.Share(scope.Share(a).Sub(perChannel(mean)).Div(perChannel(std)))
		return nil
	})
	if err != nil {
		return failed(m, errors.Wrap(err, "vision: normalize"))
	}
	return out
}

func checkNormalize(a *ndarray.NDArray, mean, std []float32) error {
	if err := a.Err(); err != nil {
		return err
	}
	if len(a.Shape()) < 3 || !isFloat(a) {
		return errors.Errorf("the array is %s of shape %v, not floats of shape [..., channels, height, width]", a.DType(), a.Shape())
	}
	for _, n := range []int{len(mean), len(std)} {
		if n != 1 && n != a.Size(-3) {
			return errors.Errorf("shape %v has %d channels, but there are %d means and %d deviations", a.Shape(), a.Size(-3), len(mean), len(std))
		}
	}
	return checkStd(std)
}

func checkStd(std []float32) error {
	if slices.Contains(std, 0) {
		return errors.Errorf("std %v would divide by zero", std)
	}
	return nil
}

// levels holds the number that each byte of each channel becomes.
type levels [3][256]float32

var unitLevels = newLevels([3]float32{}, [3]float32{1, 1, 1})

func newLevels(mean, std [3]float32) *levels {
	var l levels
	for c := range l {
		for v := range l[c] {
			l[c][v] = (float32(v)/255 - mean[c]) / std[c]
		}
	}
	return &l
}

// fill writes img to the start of dst, one channel after another.
func (l *levels) fill(dst []float32, img *image.RGBA) {
	size := img.Rect.Size()
	for y := range size.Y {
		src := rgb.Row(img, y)
		for c := range l {
			line := dst[(c*size.Y+y)*size.X:][:size.X]
			for x := range line {
				line[x] = l[c][src[4*x+c]]
			}
		}
	}
}

// failed returns an array that carries err.
func failed(m *ndarray.NDManager, err error) *ndarray.NDArray {
	return ndarray.Build(m, []int{1}, func([]float32) error { return err })
}
