package native

import (
	"image"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// Images is the runtime's image libraries, which cgo/images/images.h describes. It is safe to share.
type Images struct{ table imagesTable }

// TIFFLayout describes the samples that TIFF.Read gives.
type TIFFLayout struct {
	Size, Block                        image.Point // of the image, and of a strip or tile
	Photometric, Samples, Bits, Format int
	Planar, Premultiplied              bool
	Palette                            [256][4]byte
}

var imageLibrary = addonLibrary{addon: home.Images, name: "images"}

// OpenImages loads no libtorch. Its error is a [NoLibraries].
func OpenImages() (*Images, error) {
	table, err := imageLibrary.open()
	if err != nil {
		return nil, err
	}
	return &Images{imagesTable(table)}, nil
}
