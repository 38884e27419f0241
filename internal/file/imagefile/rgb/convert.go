package rgb

import (
	"encoding/binary"
	"image"
	"image/color"
)

// From returns img as opaque RGB: img itself, if it already is.
func From(img image.Image) *image.RGBA {
	switch img := img.(type) {
	case *image.RGBA:
		if opaque(img) {
			return img
		}
	case *image.YCbCr:
		return fromYCbCr(img)
	case *image.NYCbCrA:
		return fromYCbCr(&img.YCbCr)
	}
	bounds := img.Bounds()
	out := New(bounds.Size())
	read := rowReader(img)
	for y := range bounds.Dy() {
		read(Row(out, y), bounds.Min.X, bounds.Min.Y+y)
	}
	return out
}

// opaque is the image's own Opaque, at eight pixels a step.
func opaque(img *image.RGBA) bool {
	const alphas = 0xff000000_ff000000
	all := uint64(alphas)
	for y := 0; y < img.Rect.Dy() && all == alphas; y++ {
		row := Row(img, y)
		for ; len(row) >= 32; row = row[32:] {
			all &= binary.LittleEndian.Uint64(row) & binary.LittleEndian.Uint64(row[8:]) & binary.LittleEndian.Uint64(row[16:]) & binary.LittleEndian.Uint64(row[24:])
		}
		for ; len(row) > 0; row = row[4:] {
			all &= uint64(row[3])<<24 | 0xff<<56
		}
	}
	return all == alphas
}

// rowReader returns a function that fills dst with the pixels from (x, y) on.
// It spares the common types of image an allocation for each pixel.
func rowReader(img image.Image) func(dst []byte, x, y int) {
	switch img := img.(type) {
	case *image.NRGBA:
		return func(dst []byte, x, y int) {
			copy(dst, img.Pix[img.PixOffset(x, y):])
			DropAlpha(dst)
		}
	case *image.Gray:
		greys := Greys(8)
		return func(dst []byte, x, y int) { greys.Put(dst, img.Pix[img.PixOffset(x, y):][:len(dst)/4]) }
	case *image.Paletted:
		var p Palette
		for i, c := range img.Palette[:min(len(img.Palette), len(p))] {
			p[i][0], p[i][1], p[i][2] = fromColor(c)
		}
		return func(dst []byte, x, y int) { p.Put(dst, img.Pix[img.PixOffset(x, y):][:len(dst)/4]) }
	case *image.CMYK:
		return byPixel(func(x, y int) (r, g, b uint8) { c := img.CMYKAt(x, y); return FromCMYK(c.C, c.M, c.Y, c.K) })
	}
	return byPixel(func(x, y int) (r, g, b uint8) { return fromColor(img.At(x, y)) })
}

func byPixel(at func(x, y int) (r, g, b uint8)) func(dst []byte, x, y int) {
	return func(dst []byte, x, y int) {
		for i := range len(dst) / 4 {
			r, g, b := at(x+i, y)
			Put(dst[4*i:], r, g, b)
		}
	}
}

// fromColor drops alpha, and keeps the colour beneath it where the type has one.
func fromColor(c color.Color) (r, g, b uint8) {
	switch c := c.(type) {
	case nil:
		return 0, 0, 0
	case color.NRGBA64:
		return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
	case color.CMYK:
		return FromCMYK(c.C, c.M, c.Y, c.K)
	}
	n := color.NRGBAModel.Convert(c).(color.NRGBA)
	return n.R, n.G, n.B
}
