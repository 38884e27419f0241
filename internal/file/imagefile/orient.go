package imagefile

import (
	"image"
	"regexp"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

const exifPrefix = "Exif\x00\x00"

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

// orientation returns the one in EXIF, else the one in XMP, else 0. Damaged
// metadata is common and leaves the picture usable, so it is no error.
func orientation(exif, xmp []byte) int {
	for hasPrefix(exif, exifPrefix) {
		exif = exif[len(exifPrefix):]
	}
	tags, _ := readDirectory(exif)
	if field, ok := tags[tagOrientation]; ok {
		if field.kind == kindByte { // Pillow takes bytes for text.
			return 0
		}
		return tags.number(tagOrientation, 0)
	}
	if match := xmpOrientation.FindSubmatch(xmp); match != nil {
		return int(match[1][0] - '0')
	}
	return 0
}

// upright undoes an orientation.
func upright(img *image.RGBA, orientation int) *image.RGBA {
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
	band := size.X
	if orientation >= 5 {
		size, across, down = image.Pt(size.Y, size.X), down, across
		band = 64 // So few stored rows stay in the cache while their columns are read.
	}
	out := rgb.New(size)
	for left := 0; left < size.X; left += band {
		for y := range size.Y {
			at := corner + y*down + left*across
			for dst := rgb.Row(out, y)[4*left : 4*min(left+band, size.X)]; len(dst) >= 4; dst = dst[4:] {
				*(*[4]byte)(dst) = [4]byte(img.Pix[at:])
				at += across
			}
		}
	}
	return out
}
