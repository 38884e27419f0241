package imagefile

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"image"
	"image/png"
	"io"
	"iter"
	"strings"

	"github.com/pkg/errors"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	pngEnd       = "\x00\x00\x00\x00IEND\xae\x42\x60\x82"
	pngPaletted  = 3
	// maxTextBytes is the most that a compressed text is expanded to, as in Pillow.
	maxTextBytes = 1 << 20
)

type pngChunk struct {
	kind        string
	body, whole []byte
}

// pngChunks stops at the end chunk, or before one that is cut short.
func pngChunks(file []byte) iter.Seq[pngChunk] {
	return func(yield func(pngChunk) bool) {
		for rest := file[len(pngSignature):]; len(rest) >= 12; {
			end := 12 + uint64(binary.BigEndian.Uint32(rest))
			if end > uint64(len(rest)) || hasPrefix(rest[4:], "IEND") || !yield(pngChunk{string(rest[4:8]), rest[8 : end-4], rest[:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

func parsePNG(file []byte) (picture, error) {
	var p picture
	var header []byte
	var profile, xmp pngChunk
	for c := range pngChunks(file) {
		text := c.kind == "tEXt" || c.kind == "zTXt" || c.kind == "iTXt"
		switch {
		case c.kind == "IHDR" && header == nil:
			header = c.body
		case c.kind == "eXIf":
			p.exif = c.body
		case c.kind == "tEXt" && hasPrefix(c.body, "exif\x00"):
			p.exif = c.text()
		case text && hasPrefix(c.body, "Raw profile type exif\x00"):
			profile = c
		case text && hasPrefix(c.body, "XML:com.adobe.xmp\x00"):
			xmp = c
		}
	}
	if len(header) < 13 {
		return p, errShort
	}
	// ImageMagick writes EXIF as text: three lines of heading, then hexadecimal.
	if lines := strings.SplitN(string(profile.text()), "\n", 4); p.exif == nil && len(lines) == 4 {
		p.exif, _ = hex.DecodeString(strings.Join(strings.Fields(lines[3]), ""))
	}
	p.xmp = xmp.text()
	p.size = image.Pt(int(binary.BigEndian.Uint32(header)), int(binary.BigEndian.Uint32(header[4:])))
	p.inGo = func() (*image.RGBA, error) { return decodePNG(file, header[9] == pngPaletted) }
	return p, nil
}

// text returns what follows the keyword of a text chunk.
func (c pngChunk) text() []byte {
	_, text, _ := bytes.Cut(c.body, []byte{0})
	switch c.kind {
	case "zTXt":
		return inflate(from(text, 1))
	case "iTXt": // A flag and a method, then a language and a translated keyword.
		fields := bytes.SplitN(from(text, 2), []byte{0}, 3)
		if hasPrefix(text, "\x01") {
			return inflate(fields[len(fields)-1])
		}
		return fields[len(fields)-1]
	}
	return text
}

func inflate(data []byte) []byte {
	r, err := zlib.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(r, maxTextBytes))
	return text
}

// decodePNG shows image/png only the chunks that give colours, since it refuses a file for a flaw in any.
func decodePNG(file []byte, paletted bool) (*image.RGBA, error) {
	kept := append(make([]byte, 0, len(file)+len(pngEnd)), pngSignature...)
	for c := range pngChunks(file) {
		switch {
		case c.kind == "CgBI":
			return nil, errors.New("it is in Apple's private form of PNG")
		case c.kind == "IHDR", c.kind == "IDAT", c.kind == "PLTE" && paletted:
			kept = append(kept, c.whole...)
		}
	}
	img, err := png.Decode(bytes.NewReader(append(kept, pngEnd...)))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return flatten(img), nil
}
