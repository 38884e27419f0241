package imagefile

import (
	"bytes"
	"compress/lzw"
	"encoding/binary"
	"image"
	"io"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// gifFile is the first frame of a GIF file. image/gif would not do: it forgets the
// transparent index's colour, and refuses a frame that juts out of its canvas.
type gifFile struct {
	size       image.Point
	frame      image.Rectangle
	palette    *rgb.Palette
	background byte // the index around the frame
	interlaced bool
	data       []byte // the width of a literal, then blocks
}

func parseGIF(file []byte) (picture, error) {
	if len(file) < 13 {
		return picture{}, errShort
	}
	g := &gifFile{size: gifPoint(file[6:]), palette: rgb.Greys(8)}
	for rest := g.readPalette(file[13:], file[10]); len(rest) >= 10; {
		switch rest[0] {
		case '!': // an extension
			if graphicControl := rest[1] == 0xf9; graphicControl && rest[3]&1 != 0 {
				g.background = rest[6] // the transparent index
			}
			rest = gifBlocks(io.Discard, rest[2:])
		case ',': // a frame
			corner, flags := gifPoint(rest[1:]), rest[9]
			g.frame = image.Rectangle{Min: corner, Max: corner.Add(gifPoint(rest[5:]))}
			g.size = image.Pt(max(g.size.X, g.frame.Max.X), max(g.size.Y, g.frame.Max.Y))
			g.interlaced, g.data = flags&0x40 != 0, g.readPalette(rest[10:], flags)
			return picture{size: g.size, inGo: g.decode}, nil
		case ';':
			return picture{}, errors.New("it has no frame")
		default:
			rest = rest[1:]
		}
	}
	return picture{}, errShort
}

func gifPoint(data []byte) image.Point {
	return image.Pt(int(binary.LittleEndian.Uint16(data)), int(binary.LittleEndian.Uint16(data[2:])))
}

// readPalette takes the palette that flags announce, if any, and returns what follows.
func (g *gifFile) readPalette(data []byte, flags byte) []byte {
	if flags&0x80 == 0 {
		return data
	}
	colours := upTo(data, 6<<(flags&7))
	g.palette = new(rgb.Palette)
	for i := range len(colours) / 3 {
		copy(g.palette[i][:3], colours[3*i:])
	}
	return data[len(colours):]
}

// gifBlocks writes the contents of a chain of blocks, and returns what follows it.
func gifBlocks(w io.Writer, data []byte) []byte {
	for len(data) > 0 && data[0] != 0 {
		block := upTo(data[1:], uint64(data[0]))
		_, _ = w.Write(block) // to memory
		data = data[1+len(block):]
	}
	return from(data, 1)
}

func (g *gifFile) decode() (*image.RGBA, error) {
	if len(g.data) == 0 || g.frame.Empty() {
		return nil, errors.New("its first frame is empty")
	}
	var packed bytes.Buffer
	gifBlocks(&packed, g.data[1:])
	indices := lzw.NewReader(&packed, lzw.LSB, int(g.data[0]))
	defer indices.Close()

	img := rgb.New(g.size)
	if g.frame != img.Rect {
		blank := bytes.Repeat([]byte{g.background}, g.size.X)
		for y := range g.size.Y {
			g.palette.Put(rgb.Row(img, y), blank)
		}
	}
	passes := []struct{ first, step int }{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
	if !g.interlaced {
		passes = []struct{ first, step int }{{0, 1}}
	}
	row := make([]byte, g.frame.Dx())
	for _, pass := range passes {
		for y := g.frame.Min.Y + pass.first; y < g.frame.Max.Y; y += pass.step {
			if _, err := io.ReadFull(indices, row); err != nil {
				return nil, errors.WithStack(err)
			}
			g.palette.Put(rgb.Row(img, y)[4*g.frame.Min.X:], row)
		}
	}
	return img, nil
}
