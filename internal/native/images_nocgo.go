//go:build !cgo

package native

import "image"

// OpenImages fails without cgo, so nothing reaches these.

type imagesTable struct{}

type TIFF struct{ TIFFLayout }

func dlopenImages(string) (imagesTable, string, error) { panic(ErrNoCgo) }

func (*Images) JPEG(*image.RGBA, []byte, int) error { panic(ErrNoCgo) }
func (*Images) WebP(*image.RGBA, []byte) error      { panic(ErrNoCgo) }
func (*Images) OpenTIFF([]byte) (*TIFF, error)      { panic(ErrNoCgo) }
func (*TIFF) Read([]byte, image.Point, int) error   { panic(ErrNoCgo) }
func (*TIFF) Close()                                { panic(ErrNoCgo) }
