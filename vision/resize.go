package vision

import (
	"image"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// Resize scales img so that its shorter side is short pixels long, as
// torchvision's Resize does with one number.
func Resize(img image.Image, short int, filter Filter) (*image.RGBA, error) {
	size, err := sizeOf(img)
	if err == nil {
		size, err = withShortSide(size, short)
	}
	if err != nil {
		return nil, errors.Wrap(err, "vision: resize")
	}
	return ResizeTo(img, size.X, size.Y, filter)
}

// ResizeTo scales img to the given size, whatever its proportions.
func ResizeTo(img image.Image, width, height int, filter Filter) (*image.RGBA, error) {
	out, err := resample(img, image.Pt(width, height), image.Rect(0, 0, width, height), filter)
	return out, errors.Wrap(err, "vision: resize")
}

// CenterCrop copies the middle of img. Where img is too small it is padded with black.
func CenterCrop(img image.Image, width, height int) (*image.RGBA, error) {
	size, err := sizeOf(img)
	var out *image.RGBA
	if err == nil {
		out, err = resample(img, size, center(size, width, height), Bilinear)
	}
	return out, errors.Wrap(err, "vision: crop")
}

func withShortSide(size image.Point, short int) (image.Point, error) {
	if err := rgb.CheckSize(short, short, MaxPixels); err != nil {
		return size, err
	}
	if size.X <= size.Y {
		return image.Pt(short, short*size.Y/size.X), nil
	}
	return image.Pt(short*size.X/size.Y, short), nil
}

// center returns the window that torchvision crops, with its rounding.
func center(size image.Point, width, height int) image.Rectangle {
	margin := func(spare int) int {
		if spare < 0 {
			return spare / 2
		}
		return int(math.RoundToEven(float64(spare) / 2))
	}
	corner := image.Pt(margin(size.X-width), margin(size.Y-height))
	return image.Rectangle{Min: corner, Max: corner.Add(image.Pt(width, height))}
}
