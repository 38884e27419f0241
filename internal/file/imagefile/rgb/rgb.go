// Package rgb makes opaque RGB images, and rounds as Pillow and its libraries do.
package rgb

import (
	"encoding/binary"
	"image"

	"github.com/pkg/errors"
)

// CheckSize refuses an image that is empty or has more than maxPixels.
func CheckSize(width, height, maxPixels int) error {
	switch {
	case width < 1 || height < 1:
		return errors.Errorf("an image of %d×%d has no pixels", width, height)
	case width > maxPixels/height:
		return errors.Errorf("an image of %d×%d is past the limit of %d pixels", width, height, maxPixels)
	}
	return nil
}

// New returns an image whose every pixel is still to be put.
func New(size image.Point) *image.RGBA { return image.NewRGBA(image.Rectangle{Max: size}) }

// Row returns the pixels of the y-th row from the top, four bytes each.
func Row(img *image.RGBA, y int) []byte {
	return img.Pix[y*img.Stride:][:4*img.Rect.Dx()]
}

// Put sets the pixel that dst begins with.
func Put(dst []byte, r, g, b uint8) {
	binary.LittleEndian.PutUint32(dst, uint32(r)|uint32(g)<<8|uint32(b)<<16|255<<24)
}

// DropAlpha makes pixels opaque, and keeps their other three bytes.
func DropAlpha(pixels []byte) {
	for i := 3; i < len(pixels); i += 4 {
		pixels[i] = 255
	}
}

// Clamp returns the level nearest to v.
func Clamp(v int32) uint8 { return uint8(min(max(v, 0), 255)) }

// FromCMYK rounds where image/color truncates.
func FromCMYK(c, m, y, k uint8) (r, g, b uint8) {
	white := uint32(^k)
	return uint8(white - (uint32(c)*white+127)/255), uint8(white - (uint32(m)*white+127)/255), uint8(white - (uint32(y)*white+127)/255)
}

// A Palette gives the colour of each index. Those that a file leaves out are black.
type Palette [256][4]byte

// Greys returns the palette that spreads indices of so many bits from black to white.
func Greys(bits int) *Palette {
	var p Palette
	for i := range 1 << bits {
		v := byte(i * 255 / (1<<bits - 1))
		p[i] = [4]byte{v, v, v}
	}
	return &p
}

// Put sets a pixel of dst for each index.
func (p *Palette) Put(dst, indices []byte) {
	for x, i := range indices {
		binary.LittleEndian.PutUint32(dst[4*x:], binary.LittleEndian.Uint32(p[i][:])|255<<24)
	}
}
