// Package vision turns images into arrays as torchvision does, and arrays into images.
//
// Most programs need two calls: [Open] or [Decode], then [Preset.Apply] with
// [ImageNet]. The steps are also here one by one: [Resize], [CenterCrop], [ToArray]
// and [Normalize]. [FromArray] goes the other way.
//
// Every function takes any image.Image and reads it as Pillow's convert("RGB")
// would: grey is repeated, CMYK and palettes are converted, and alpha is dropped.
// None changes its argument, and all are safe to call from any goroutine.
package vision

import (
	"image"
	"reflect"

	"github.com/pkg/errors"
)

// MaxPixels is the largest image that this package reads or makes: 134 megapixels.
const MaxPixels = 1 << 27

func checkSize(width, height, maxPixels int) error {
	switch {
	case width < 1 || height < 1:
		return errors.Errorf("an image of %d×%d has no pixels", width, height)
	case width > maxPixels/height:
		return errors.Errorf("an image of %d×%d is past the limit of %d pixels", width, height, maxPixels)
	}
	return nil
}

// sizeOf returns the size of an image that can be read.
func sizeOf(img image.Image) (image.Point, error) {
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return image.Point{}, errors.New("the image is nil")
	}
	size := img.Bounds().Size()
	return size, checkSize(size.X, size.Y, MaxPixels)
}

// row returns the pixels of the y-th row from the top, four bytes each.
func row(img *image.RGBA, y int) []byte {
	return img.Pix[y*img.Stride:][:4*img.Rect.Dx()]
}

func put(dst []byte, r, g, b uint8) {
	*(*[4]byte)(dst) = [4]byte{r, g, b, 255}
}
