// Package imagefile decodes an image file as Pillow's
// ImageOps.exif_transpose(Image.open(f)).convert("RGB") does.
//
// It reads each format's container, for the size and the orientation, and leaves
// the compression to a library. For JPEG, WebP and TIFF those are Pillow's own, from
// the runtime. PNG, GIF and BMP are decoded in Go.
package imagefile

import (
	"bytes"
	"image"
	"io"
	"io/fs"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/native"
)

const (
	// A file may hold metadataBytes, and bytesPerPixel for each pixel. The rest is not read.
	metadataBytes = 64 << 20
	bytesPerPixel = 8
)

// errShort is what a parser returns when more of the file could help.
var errShort = io.ErrUnexpectedEOF

// A picture is what a file says of its first image, before anything is decompressed.
type picture struct {
	size      image.Point
	exif, xmp []byte
	// A format has one of these decoders: in Go, or with the runtime's libraries.
	inGo func() (*image.RGBA, error)
	inC  func(*native.Images) (*image.RGBA, error)
}

// A parser needs only as much of a file as gives the size.
type parser func(file []byte) (picture, error)

// identify names the format of a file that begins with head.
func identify(head []byte) (string, parser) {
	switch {
	case hasPrefix(head, "\xff\xd8"):
		return "jpeg", parseJPEG
	case hasPrefix(head, pngSignature):
		return "png", parsePNG
	case hasPrefix(head, "GIF87a", "GIF89a"):
		return "gif", parseGIF
	case hasPrefix(head, "RIFF") && hasPrefix(from(head, 8), "WEBP"):
		return "webp", parseWebP
	case hasPrefix(head, "II*\x00", "MM\x00*", "II+\x00", "MM\x00+"):
		return "tiff", parseTIFF
	case hasPrefix(head, "BM"):
		return "bmp", parseBMP
	}
	if _, name, err := image.DecodeConfig(bytes.NewReader(head)); !errors.Is(err, image.ErrFormat) {
		return name, parseRegistered
	}
	return "", nil
}

// parseRegistered reads a format that the program has registered with package image.
func parseRegistered(file []byte) (picture, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return picture{}, errors.Wrap(errShort, err.Error()) // Not every decoder says when it lacks bytes.
	}
	size := image.Pt(config.Width, config.Height)
	return picture{size: size, inGo: func() (*image.RGBA, error) {
		img, _, err := image.Decode(bytes.NewReader(file))
		if err == nil {
			err = rgb.CheckSize(img.Bounds().Dx(), img.Bounds().Dy(), size.X*size.Y)
		}
		if err != nil {
			return nil, errors.WithStack(err)
		}
		return rgb.From(img), nil
	}}, nil
}

// Decode returns a file's first image, upright and opaque. It refuses one of more
// than maxPixels as soon as it has read the header.
func Decode(r io.Reader, maxPixels int) (*image.RGBA, error) {
	name, p, err := read(r, maxPixels)
	if err != nil {
		return nil, err
	}
	decode := p.inGo
	if p.inC != nil {
		libraries, err := native.OpenImages()
		if err != nil {
			return nil, errors.Wrapf(err, "a %s image needs the runtime's image libraries", name)
		}
		decode = func() (*image.RGBA, error) { return p.inC(libraries) }
	}
	img, err := decode()
	if err != nil {
		return nil, errors.Wrapf(err, "the %s image is cut short, damaged or of an unsupported kind", name)
	}
	return upright(img, orientation(p.exif, p.xmp)), nil
}

// read takes in a file, and parses it. All of it is kept, since the orientation may follow the pixels.
func read(r io.Reader, maxPixels int) (name string, p picture, err error) {
	in := input{r: r, length: lengthOf(r)}
	if err := in.fill(4096); err != nil {
		return "", p, err
	}
	name, parse := identify(in.Bytes())
	if parse == nil {
		return "", p, errors.New("this is not a JPEG, PNG, GIF, WebP, BMP or TIFF image")
	}
	for {
		p, err = parse(in.Bytes())
		want := metadataBytes + bytesPerPixel*int64(maxPixels)
		if err == nil {
			if err := rgb.CheckSize(p.size.X, p.size.Y, maxPixels); err != nil {
				return "", p, err
			}
			want = metadataBytes + bytesPerPixel*int64(p.size.X*p.size.Y)
		} else {
			want = min(want, 4*int64(in.Len()))
		}
		if in.ended || int64(in.Len()) >= want || err != nil && !errors.Is(err, errShort) {
			return name, p, errors.Wrapf(err, "the %s header cannot be read", name)
		}
		if err := in.fill(want); err != nil {
			return "", p, err
		}
	}
}

// input is the start of a file.
type input struct {
	bytes.Buffer
	r      io.Reader
	length int64 // of the whole file, or 0
	ended  bool
}

// fill reads on until it holds n bytes, or the file ends.
func (in *input) fill(n int64) error {
	in.Grow(max(int(min(n, in.length))-in.Len(), 0) + bytes.MinRead)
	_, err := in.ReadFrom(io.LimitReader(in.r, n-int64(in.Len())))
	in.ended = int64(in.Len()) < n
	return errors.WithStack(err)
}

func lengthOf(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil {
			return info.Size()
		}
	}
	return 0
}

// from is data[at:], or empty if that is out of range.
func from(data []byte, at uint64) []byte { return data[min(at, uint64(len(data))):] }

// upTo is data[:n], or all of data if it is shorter.
func upTo(data []byte, n uint64) []byte { return data[:min(n, uint64(len(data)))] }

func hasPrefix(data []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(data, []byte(prefix)) {
			return true
		}
	}
	return false
}
