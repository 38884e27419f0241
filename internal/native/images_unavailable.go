//go:build !(cgo && linux && (amd64 || arm64))

package native

import "image"

// OpenImages fails in this build, so nothing reaches these.

type imagesTable struct{}

type TIFF struct{ TIFFLayout }

func dlopenImages(string) (imagesTable, string, error) { panic(ErrUnavailable) }

func (*Images) JPEG(*image.RGBA, []byte, int) error { panic(ErrUnavailable) }
func (*Images) WebP(*image.RGBA, []byte) error      { panic(ErrUnavailable) }
func (*Images) OpenTIFF([]byte) (*TIFF, error)      { panic(ErrUnavailable) }
func (*TIFF) Read([]byte, image.Point, int) error   { panic(ErrUnavailable) }
func (*TIFF) Close()                                { panic(ErrUnavailable) }
