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

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// MaxPixels is the largest image that this package reads or makes: 134 megapixels.
const MaxPixels = 1 << 27

// sizeOf returns the size of an image that can be read.
func sizeOf(img image.Image) (image.Point, error) {
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return image.Point{}, errors.New("the image is nil")
	}
	size := img.Bounds().Size()
	return size, rgb.CheckSize(size.X, size.Y, MaxPixels)
}
