package vision

import (
	"bytes"
	"image"

	"github.com/bep/imagemeta"
)

var exifFormats = map[string]imagemeta.ImageFormat{
	"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "tiff": imagemeta.TIFF, "webp": imagemeta.WebP,
}

// orientation returns a file's EXIF orientation, or 0.
func orientation(file []byte, format string) (value uint16) {
	// Damaged metadata is common and leaves the picture usable, so Pillow ignores it too.
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           bytes.NewReader(file),
		ImageFormat: exifFormats[format],
		Sources:     imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool {
			return tag.Tag == "Orientation" && tag.Namespace == "IFD0"
		},
		HandleTag: func(tag imagemeta.TagInfo) error {
			switch v := tag.Value.(type) {
			case uint16:
				value = v
			case uint32:
				value = uint16(v)
			}
			return imagemeta.ErrStopWalking
		},
	})
	return value
}

// upright undoes an EXIF orientation.
func upright(img *image.RGBA, orientation uint16) *image.RGBA {
	if orientation < 2 || orientation > 8 {
		return img
	}
	// Walk the stored pixels from the corner that belongs at the top left.
	size, corner, across, down := img.Rect.Size(), 0, 4, img.Stride
	if o := orientation; o == 2 || o == 3 || o == 7 || o == 8 {
		corner, across = corner+(size.X-1)*across, -across
	}
	if o := orientation; o == 3 || o == 4 || o == 6 || o == 7 {
		corner, down = corner+(size.Y-1)*down, -down
	}
	if orientation >= 5 {
		size, across, down = image.Pt(size.Y, size.X), down, across
	}
	out := image.NewRGBA(image.Rectangle{Max: size})
	for y := range size.Y {
		dst := row(out, y)
		for x := range size.X {
			*(*[4]byte)(dst[4*x:]) = [4]byte(img.Pix[corner+y*down+x*across:])
		}
	}
	return out
}
