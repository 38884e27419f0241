package imagefile

import (
	"image"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// flatten converts what a Go decoder has just returned, which it may overwrite.
func flatten(img image.Image) *image.RGBA {
	switch img := img.(type) {
	case *image.NRGBA:
		rgb.DropAlpha(img.Pix)
		return (*image.RGBA)(img)
	case *image.RGBA:
		unmultiply(img.Pix)
		return img
	case *image.NRGBA64:
		return flatten((*image.NRGBA)(highBytes(img.Pix, img.Rect)))
	case *image.RGBA64:
		return flatten(highBytes(img.Pix, img.Rect))
	}
	return rgb.From(img)
}

func highBytes(pixels []byte, bounds image.Rectangle) *image.RGBA {
	out := rgb.New(bounds.Size())
	for i := range out.Pix {
		out.Pix[i] = pixels[2*i]
	}
	return out
}

// unmultiply makes pixels opaque whose colours have been multiplied by their alpha.
func unmultiply(pixels []byte) {
	for p := pixels; len(p) >= 4; p = p[4:] {
		switch alpha := int32(p[3]); alpha {
		case 255:
		case 0:
			rgb.Put(p, 0, 0, 0)
		default:
			rgb.Put(p, rgb.Clamp(int32(p[0])*255/alpha), rgb.Clamp(int32(p[1])*255/alpha), rgb.Clamp(int32(p[2])*255/alpha))
		}
	}
}
