package imagefile

import (
	"encoding/binary"
	"image"
	"image/draw"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Flags in a VP8X chunk.
const (
	webpHasXMP  = 1 << 2
	webpHasEXIF = 1 << 3
)

// webpFile is the first frame of a WebP file. A lossy frame's alpha is a chunk of its own, and is passed over.
type webpFile struct {
	picture
	flags byte
	frame image.Rectangle
	chunk []byte // VP8 or VP8L, with its header
}

func parseWebP(file []byte) (picture, error) {
	w := &webpFile{}
	w.readChunks(from(upTo(file, 8+uint64(binary.LittleEndian.Uint32(file[4:]))), 12), true)
	const headerBytes = 18 // of a chunk and of the frame in it
	if w.chunk == nil || len(w.chunk) < headerBytes && w.isCut() {
		return picture{}, errShort
	}
	size, err := w.frameSize()
	if err != nil {
		return picture{}, err
	}
	w.frame.Max = w.frame.Min.Add(size)
	if w.size == (image.Point{}) {
		w.size = w.frame.Size()
	}
	if w.frame.Empty() || !w.frame.In(image.Rectangle{Max: w.size}) {
		return picture{}, errors.Errorf("the frame %v is not inside the canvas of %d×%d", w.frame, w.size.X, w.size.Y)
	}
	w.inC = w.decode
	return w.picture, nil
}

// frameSize reads the frame's header, as RFC 6386 and RFC 9649 lay it out. Each side has 14 bits.
func (w *webpFile) frameSize() (image.Point, error) {
	const side = 1<<14 - 1
	switch header := w.chunk[8:]; {
	case hasPrefix(w.chunk, "VP8L") && len(header) >= 5 && header[0] == 0x2f:
		bits := int(binary.LittleEndian.Uint32(header[1:]))
		return image.Pt(bits&side+1, bits>>14&side+1), nil
	case hasPrefix(w.chunk, "VP8 ") && len(header) >= 10 && hasPrefix(header[3:], "\x9d\x01\x2a"):
		bits := int(binary.LittleEndian.Uint32(header[6:]))
		return image.Pt(bits&side, bits>>16&side), nil
	}
	return image.Point{}, errors.New("the frame's header is damaged")
}

// readChunks reads those of the file if top is set, else those of a frame.
func (w *webpFile) readChunks(data []byte, top bool) {
	point := func(p []byte) image.Point {
		return image.Pt(int(p[0])|int(p[1])<<8|int(p[2])<<16, int(p[3])|int(p[4])<<8|int(p[5])<<16)
	}
	for len(data) >= 8 {
		length := uint64(binary.LittleEndian.Uint32(data[4:]))
		switch kind, body := string(data[:4]), upTo(data[8:], length); {
		case (kind == "VP8 " || kind == "VP8L") && w.chunk == nil:
			w.chunk = data[:8+len(body)]
		case !top:
		case kind == "VP8X" && len(body) >= 10 && w.chunk == nil:
			w.flags, w.size = body[0], point(body[4:]).Add(image.Pt(1, 1))
		case kind == "ANMF" && len(body) >= 16 && w.chunk == nil:
			w.frame.Min = point(body).Mul(2)
			w.readChunks(body[16:], false)
		case kind == "EXIF" && w.flags&webpHasEXIF != 0 && w.exif == nil:
			w.exif = body
		case kind == "XMP " && w.flags&webpHasXMP != 0 && w.xmp == nil:
			w.xmp = body
		}
		data = from(data, 8+length+length&1)
	}
}

func (w *webpFile) isCut() bool {
	return uint64(len(w.chunk)-8) < uint64(binary.LittleEndian.Uint32(w.chunk[4:]))
}

// still returns a file that holds the frame alone.
func (w *webpFile) still() []byte {
	length := binary.LittleEndian.Uint32(w.chunk[4:])
	file := append(make([]byte, 0, 13+len(w.chunk)), "RIFF"...)
	file = append(binary.LittleEndian.AppendUint32(file, 12+length+length&1), "WEBP"...)
	return append(append(file, w.chunk...), 0)
}

func (w *webpFile) decode(libraries *native.Images) (*image.RGBA, error) {
	if w.isCut() {
		return nil, errors.WithStack(errShort)
	}
	img := rgb.New(w.frame.Size())
	if err := libraries.WebP(img, w.still()); err != nil {
		return nil, err
	}
	if hasPrefix(w.chunk, "VP8L") {
		rgb.DropAlpha(img.Pix)
	}
	return w.onCanvas(img), nil
}

// onCanvas surrounds the frame with black. Like libwebp, it ignores the file's background colour.
func (w *webpFile) onCanvas(frame *image.RGBA) *image.RGBA {
	if w.frame.Size() == w.size {
		return frame
	}
	canvas := rgb.New(w.size)
	rgb.DropAlpha(canvas.Pix)
	draw.Draw(canvas, w.frame, frame, image.Point{}, draw.Src)
	return canvas
}
