//go:build linux && (amd64 || arm64)

package native

/*
#include "images/images.h"

static bool ndt_jpeg(const ndt_images* t, const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width, uint32_t height, int channels, ndt_image_error* error) {
	return t->jpeg(file, length, pixels, width, height, channels, error);
}
static bool ndt_webp(const ndt_images* t, const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width, uint32_t height, ndt_image_error* error) {
	return t->webp(file, length, pixels, width, height, error);
}
static ndt_tiff* ndt_tiff_open(const ndt_images* t, const uint8_t* file, size_t length, ndt_tiff_layout* layout, ndt_image_error* error) {
	return t->tiff_open(file, length, layout, error);
}
static bool ndt_tiff_read(const ndt_images* t, ndt_tiff* tiff, uint32_t x, uint32_t y, uint16_t plane, uint8_t* block, size_t length, ndt_image_error* error) {
	return t->tiff_read(tiff, x, y, plane, block, length, error);
}
static void ndt_tiff_close(const ndt_images* t, ndt_tiff* tiff) { t->tiff_close(tiff); }
*/
import "C"

import (
	"image"
	"runtime"
	"unsafe"

	"github.com/pkg/errors"
)

type imagesTable = *C.ndt_images

func start(data []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(data)) }

func imageError(ok C.bool, why *C.ndt_image_error) error {
	if ok {
		return nil
	}
	return errors.New(C.GoString(&why.text[0]))
}

// JPEG fills a new image of the file's size. Four channels come as they are stored.
func (i *Images) JPEG(dst *image.RGBA, file []byte, channels int) error {
	defer turn()()
	var why C.ndt_image_error
	return imageError(C.ndt_jpeg(i.table, start(file), C.size_t(len(file)),
		start(dst.Pix), C.uint32_t(dst.Rect.Dx()), C.uint32_t(dst.Rect.Dy()), C.int(channels), &why), &why)
}

// WebP fills a new image of the file's size. Colours are not multiplied by alpha.
func (i *Images) WebP(dst *image.RGBA, file []byte) error {
	defer turn()()
	var why C.ndt_image_error
	return imageError(C.ndt_webp(i.table, start(file), C.size_t(len(file)),
		start(dst.Pix), C.uint32_t(dst.Rect.Dx()), C.uint32_t(dst.Rect.Dy()), &why), &why)
}

// TIFF is the first image of an open file. One goroutine uses it, and closes it.
type TIFF struct {
	TIFFLayout
	table  imagesTable
	handle *C.ndt_tiff
	pinner runtime.Pinner
	done   func()
}

// OpenTIFF reads a file's fields. The file must not change until Close.
func (i *Images) OpenTIFF(file []byte) (*TIFF, error) {
	t := &TIFF{table: i.table, done: turn()}
	t.pinner.Pin(start(file))
	var l C.ndt_tiff_layout
	var why C.ndt_image_error
	if t.handle = C.ndt_tiff_open(t.table, start(file), C.size_t(len(file)), &l, &why); t.handle == nil {
		t.Close()
		return nil, imageError(false, &why)
	}
	t.TIFFLayout = TIFFLayout{
		Size: image.Pt(int(l.width), int(l.height)), Block: image.Pt(int(l.block_width), int(l.block_height)),
		Photometric: int(l.photometric), Samples: int(l.samples), Bits: int(l.bits), Format: int(l.format),
		Planar: bool(l.planar), Premultiplied: bool(l.premultiplied),
		Palette: *(*[256][4]byte)(unsafe.Pointer(&l.palette)),
	}
	return t, nil
}

// Read decompresses one plane of the strip or tile at corner. block has exactly its size.
func (t *TIFF) Read(block []byte, corner image.Point, plane int) error {
	var why C.ndt_image_error
	return imageError(C.ndt_tiff_read(t.table, t.handle, C.uint32_t(corner.X), C.uint32_t(corner.Y), C.uint16_t(plane),
		start(block), C.size_t(len(block)), &why), &why)
}

// Close frees what libtiff holds.
func (t *TIFF) Close() {
	C.ndt_tiff_close(t.table, t.handle)
	t.pinner.Unpin()
	t.done()
}
