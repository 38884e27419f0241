package vision

import (
	"image"
	"io"
	"os"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile"
)

// Open is [Decode] for a file.
func Open(path string) (*image.RGBA, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Wrap(err, "vision")
	}
	defer func() { _ = f.Close() }()
	img, err := imagefile.Decode(f, MaxPixels)
	return img, errors.Wrapf(err, "vision: open %q", path)
}

// Decode reads a JPEG, PNG, GIF, WebP, BMP or TIFF image as Pillow does: the first frame
// or page, as opaque RGB, turned upright as its EXIF or XMP orientation says. It refuses
// one of more than [MaxPixels].
//
// It does not start the engine. JPEG, WebP and TIFF need cgo and the image libraries
// that `ndtorch setup` installs, and are an error without them.
func Decode(r io.Reader) (*image.RGBA, error) { return DecodeLimit(r, MaxPixels) }

// DecodeLimit is [Decode] with a lower limit, for a service: a small file can claim
// a huge image, and decoding takes up to 24 bytes of memory for each pixel.
func DecodeLimit(r io.Reader, maxPixels int) (*image.RGBA, error) {
	if r == nil {
		return nil, errors.New("vision: decode: the reader is nil")
	}
	img, err := imagefile.Decode(r, min(max(maxPixels, 0), MaxPixels))
	return img, errors.Wrap(err, "vision: decode")
}
