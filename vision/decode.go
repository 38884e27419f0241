package vision

import (
	"bytes"
	"image"
	_ "image/gif" // Each of these registers a format with package image.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os"

	"github.com/pkg/errors"
	_ "golang.org/x/image/bmp" // As above.
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// Open is [Decode] for a file.
func Open(path string) (*image.RGBA, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Wrap(err, "vision")
	}
	defer func() { _ = f.Close() }()
	img, err := decode(f, MaxPixels)
	return img, errors.Wrapf(err, "vision: open %q", path)
}

// Decode reads a JPEG, PNG, GIF, WebP, BMP or TIFF image as opaque RGB, turned
// upright as its EXIF orientation says. It refuses one of more than [MaxPixels].
func Decode(r io.Reader) (*image.RGBA, error) { return DecodeLimit(r, MaxPixels) }

// DecodeLimit is [Decode] with a lower limit, for a service: a small file can claim
// a huge image, and decoding takes up to 16 bytes of memory for each pixel.
func DecodeLimit(r io.Reader, maxPixels int) (*image.RGBA, error) {
	if r == nil {
		return nil, errors.New("vision: decode: the reader is nil")
	}
	img, err := decode(r, min(max(maxPixels, 0), MaxPixels))
	return img, errors.Wrap(err, "vision: decode")
}

// metadataBytes is what a file may hold besides its pixels.
const metadataBytes = 64 << 20

func decode(r io.Reader, maxPixels int) (*image.RGBA, error) {
	// The file is kept, since its orientation may come before or after the pixels.
	var file bytes.Buffer
	limited := &io.LimitedReader{R: r, N: metadataBytes + 8*int64(maxPixels)}
	config, format, err := image.DecodeConfig(io.TeeReader(limited, &file))
	if errors.Is(err, image.ErrFormat) {
		return nil, errors.New("this is not a JPEG, PNG, GIF, WebP, BMP or TIFF image")
	}
	if err != nil {
		return nil, errors.Wrapf(err, "the %s header cannot be read", format)
	}
	if err := checkSize(config.Width, config.Height, maxPixels); err != nil {
		return nil, err
	}
	limited.N = min(limited.N, metadataBytes+8*int64(config.Width*config.Height))
	if _, err := file.ReadFrom(limited); err != nil {
		return nil, errors.WithStack(err)
	}
	img, _, err := image.Decode(bytes.NewReader(file.Bytes()))
	if err != nil {
		return nil, errors.Wrapf(err, "the %s image is cut short, damaged or of an unsupported kind", format)
	}
	if _, err := sizeOf(img); err != nil { // a GIF's first frame has a size of its own
		return nil, err
	}
	return upright(decodedRGB(img, format), orientation(file.Bytes(), format)), nil
}

func decodedRGB(img image.Image, format string) *image.RGBA {
	if format == "webp" {
		switch img := img.(type) {
		case *image.YCbCr:
			return fromYCbCr(img, true)
		case *image.NYCbCrA:
			return fromYCbCr(&img.YCbCr, true)
		}
	}
	return toRGB(img)
}
