package vision

import (
	"image"
	"image/color"
)

// toRGB returns img as opaque RGB: img itself, if it already is.
func toRGB(img image.Image) *image.RGBA {
	switch img := img.(type) {
	case *image.RGBA:
		if img.Opaque() {
			return img
		}
	case *image.YCbCr:
		return fromYCbCr(img, false)
	case *image.NYCbCrA:
		return fromYCbCr(&img.YCbCr, false)
	}
	bounds := img.Bounds()
	out := image.NewRGBA(image.Rectangle{Max: bounds.Size()})
	at := pixelReader(img)
	for y := range bounds.Dy() {
		dst := row(out, y)
		for x := range bounds.Dx() {
			r, g, b := at(bounds.Min.X+x, bounds.Min.Y+y)
			put(dst[4*x:], r, g, b)
		}
	}
	return out
}

// pixelReader spares the common types of image an allocation for each pixel.
func pixelReader(img image.Image) func(x, y int) (r, g, b uint8) {
	switch img := img.(type) {
	case *image.NRGBA:
		return func(x, y int) (r, g, b uint8) { c := img.NRGBAAt(x, y); return c.R, c.G, c.B }
	case *image.Gray:
		return func(x, y int) (r, g, b uint8) { c := img.GrayAt(x, y); return c.Y, c.Y, c.Y }
	case *image.CMYK:
		return func(x, y int) (r, g, b uint8) { return fromCMYK(img.CMYKAt(x, y)) }
	}
	return func(x, y int) (r, g, b uint8) { return fromColor(img.At(x, y)) }
}

// fromColor drops alpha, and keeps the colour beneath it where the type has one.
func fromColor(c color.Color) (r, g, b uint8) {
	switch c := c.(type) {
	case nil: // from an image with an empty palette
		return 0, 0, 0
	case color.NRGBA64:
		return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
	case color.CMYK:
		return fromCMYK(c)
	}
	n := color.NRGBAModel.Convert(c).(color.NRGBA)
	return n.R, n.G, n.B
}

// fromCMYK rounds as Pillow does; image/color truncates.
func fromCMYK(c color.CMYK) (r, g, b uint8) {
	white := 255 - int(c.K)
	remove := func(ink uint8) uint8 { return uint8(white - (int(ink)*white+127)/255) }
	return remove(c.C), remove(c.M), remove(c.Y)
}
