package imagefile

import (
	"bytes"
	"encoding/binary"
	"image"
	"io"

	"github.com/jsummers/gobmp"
	"github.com/pkg/errors"
	"golang.org/x/image/bmp"
)

// Offsets in a BMP file whose header is Windows's.
const (
	bmpBits        = 28
	bmpCompression = 30
	bmpMasks       = 54 // red, green and blue, if the compression is bmpBitFields

	bmpBitFields = 3
)

// parseBMP prefers x/image, which is faster. gobmp adds run lengths, bit fields and older headers.
func parseBMP(file []byte) (picture, error) {
	decode := decodePlainBMP
	config, err := bmp.DecodeConfig(bytes.NewReader(file))
	if errors.Is(err, bmp.ErrUnsupported) {
		decode = decodeOtherBMP
		config, err = gobmp.DecodeConfig(noEOF{bytes.NewReader(file)})
	}
	return picture{
		size: image.Pt(config.Width, config.Height),
		inGo: func() (*image.RGBA, error) { return decode(file) },
	}, errors.WithStack(err)
}

func decodePlainBMP(file []byte) (*image.RGBA, error) {
	img, err := bmp.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return flatten(img), nil
}

func decodeOtherBMP(file []byte) (*image.RGBA, error) {
	var header [bmpMasks + 12]byte
	n := copy(header[:], file)
	windows := header[14] >= 40
	hasMasks := windows && header[bmpCompression] == bmpBitFields
	if hasMasks && [12]byte(header[bmpMasks:]) == [12]byte{} { // Empty masks stand for the usual ones.
		header[bmpCompression], hasMasks = 0, false
	}
	decoded, err := gobmp.Decode(noEOF{io.MultiReader(bytes.NewReader(header[:n]), bytes.NewReader(file[n:]))})
	if err != nil {
		return nil, errors.WithStack(err)
	}
	img := flatten(decoded)
	if windows && header[bmpBits] == 16 {
		switch green := binary.LittleEndian.Uint32(header[bmpMasks+4:]); {
		case !hasMasks || green == 0x3e0:
			roundDown(img.Pix, [4]int{31, 31, 31, 255})
		case green == 0x7e0:
			roundDown(img.Pix, [4]int{31, 63, 31, 255})
		}
	}
	return img, nil
}

// roundDown scales samples again that ran from 0 to top. gobmp rounds them to the nearest level, and Pillow down.
func roundDown(pixels []byte, top [4]int) {
	var levels [4][256]byte
	for c := range levels {
		for v := range levels[c] {
			levels[c][v] = byte((v*top[c] + 127) / 255 * 255 / top[c])
		}
	}
	for i, v := range pixels {
		pixels[i] = levels[i&3][v]
	}
}

// noEOF makes the end of a file an error. gobmp would take it for the end of the runs.
type noEOF struct{ io.Reader }

func (r noEOF) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errShort
	}
	return n, err
}
