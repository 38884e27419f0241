package imagefile

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// plainEnding is a JFIF segment, an Adobe segment that asks for no transform, and an end marker.
// With it image/jpeg converts no colours, which it would do without interpolating halved planes.
const plainEnding = "\xff\xe0\x00\x07JFIF\x00" + "\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00" + "\xff\xd9"

// smoothedCoefficients is how many libjpeg estimates from the neighbouring blocks, if a file leaves them out.
const smoothedCoefficients = 10

func (j *jpegFile) decodeInGo() (*image.RGBA, error) {
	if err := j.checkEnd(); err != nil {
		return nil, err
	}
	if !j.hasCoefficients(smoothedCoefficients) {
		return nil, errors.New("some of its scans are missing")
	}
	img, err := jpeg.Decode(io.MultiReader(bytes.NewReader(j.data), strings.NewReader(plainEnding)))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	switch img := img.(type) {
	case *image.YCbCr:
		return rgb.FromYCbCr(img, j.coding()), nil
	case *image.CMYK:
		return j.fromFourPlanes(img), nil
	}
	return rgb.From(img), nil
}

// coding follows libjpeg's guess at what the first three planes hold.
func (j *jpegFile) coding() rgb.Coding {
	c := j.components
	switch {
	case len(c) == 3 && j.jfif, j.adobe && j.adobeTransform != 0:
		return rgb.JPEG
	case len(c) == 4, j.adobe, c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B':
		return rgb.Plain
	}
	return rgb.JPEG
}

// fromFourPlanes converts CMYK or YCCK. image/jpeg has inverted the planes, and repeated halved samples.
func (j *jpegFile) fromFourPlanes(inks *image.CMYK) *image.RGBA {
	ratio := image.YCbCrSubsampleRatio444
	if j.components[0].sampling != j.components[1].sampling {
		ratio = image.YCbCrSubsampleRatio420 // the only other that image/jpeg takes
	}
	planes := image.NewYCbCr(inks.Rect, ratio)
	for y := range j.size.Y {
		for x := range j.size.X {
			c, at := inks.CMYKAt(x, y), planes.COffset(x, y)
			planes.Y[planes.YOffset(x, y)], planes.Cb[at], planes.Cr[at] = ^c.C, ^c.M, ^c.Y
		}
	}
	var invert byte
	if j.coding() == rgb.Plain {
		invert = 255
	}
	img := rgb.FromYCbCr(planes, j.coding())
	for i := 0; i < len(img.Pix); i += 4 {
		p := img.Pix[i:]
		r, g, b := rgb.FromCMYK(p[0]^invert, p[1]^invert, p[2]^invert, inks.Pix[i+3])
		rgb.Put(p, r, g, b)
	}
	return img
}
