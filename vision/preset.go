package vision

import (
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Preset is the usual preparation for a classifier: [Resize], [CenterCrop], [ToArray]
// and [Normalize]. Take the values from the model's own description.
type Preset struct {
	Resize    int // the length of the shorter side; 0: do not resize
	Crop      int // the side of the square that is kept
	Filter    Filter
	Mean, Std [3]float32
}

// ImageNet returns the preset that most models trained on ImageNet expect.
func ImageNet() Preset {
	return Preset{
		Resize: 256, Crop: 224, Filter: Bilinear,
		Mean: [3]float32{0.485, 0.456, 0.406}, Std: [3]float32{0.229, 0.224, 0.225},
	}
}

// Apply returns the images as a float32 batch of shape [len(images), 3, Crop, Crop],
// which belongs to m. It gives the numbers of the four steps in less time.
func (p Preset) Apply(m *ndarray.NDManager, images ...image.Image) *ndarray.NDArray {
	if err := p.check(); err != nil {
		return failed(m, errors.Wrap(err, "vision: preset"))
	}
	levels := newLevels(p.Mean, p.Std)
	return ndarray.Build(m, []int{len(images), 3, p.Crop, p.Crop}, func(dst []float32) error {
		for i, img := range images {
			cropped, err := p.crop(img)
			if err != nil {
				return errors.Wrapf(err, "vision: image %d", i)
			}
			levels.fill(dst[i*3*p.Crop*p.Crop:], cropped)
		}
		return nil
	})
}

func (p Preset) check() error {
	if err := rgb.CheckSize(p.Crop, p.Crop, MaxPixels); err != nil {
		return errors.Wrap(err, "Crop")
	}
	return checkStd(p.Std[:])
}

func (p Preset) crop(img image.Image) (*image.RGBA, error) {
	size, err := sizeOf(img)
	if err == nil && p.Resize != 0 {
		size, err = withShortSide(size, p.Resize)
	}
	if err != nil {
		return nil, err
	}
	return resample(img, size, center(size, p.Crop, p.Crop), p.Filter)
}
