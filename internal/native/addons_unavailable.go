//go:build !(cgo && linux && (amd64 || arm64))

package native

import (
	"image"
	"io"
	"unsafe"
)

// No addon opens in this build, so nothing reaches these.

type (
	imagesTable  unsafe.Pointer
	TIFF         struct{ TIFFLayout }
	SoundDecoder struct{ SoundLayout }
	Resampler    struct{}
)

func dlopenAddon(string, string) (unsafe.Pointer, string, error) { panic(ErrUnavailable) }

func (*Images) JPEG(*image.RGBA, []byte, int) error { panic(ErrUnavailable) }
func (*Images) WebP(*image.RGBA, []byte) error      { panic(ErrUnavailable) }
func (*Images) OpenTIFF([]byte) (*TIFF, error)      { panic(ErrUnavailable) }
func (*TIFF) Read([]byte, image.Point, int) error   { panic(ErrUnavailable) }
func (*TIFF) Close()                                { panic(ErrUnavailable) }

func openSound(unsafe.Pointer, *io.SectionReader, bool) (*SoundDecoder, error) { panic(ErrUnavailable) }
func (*SoundDecoder) Read([]float32) (int, error)                              { panic(ErrUnavailable) }
func (*SoundDecoder) Close()                                                   { panic(ErrUnavailable) }

func newResampler(unsafe.Pointer, int, int) (*Resampler, error)   { panic(ErrUnavailable) }
func (*Resampler) Process([]float32, []float32) (int, int, error) { panic(ErrUnavailable) }
func (*Resampler) Close()                                         { panic(ErrUnavailable) }
