package imagefile

import (
	"bytes"
	"encoding/binary"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Markers, as ITU-T T.81 names them.
const (
	markerSOF0  = 0xc0
	markerDHT   = 0xc4
	markerJPG   = 0xc8
	markerDAC   = 0xcc
	markerSOF15 = 0xcf
	markerRST0  = 0xd0
	markerSOI   = 0xd8
	markerEOI   = 0xd9
	markerSOS   = 0xda
	markerAPP1  = 0xe1

	xmpPrefix = "http://ns.adobe.com/xap/1.0/\x00"

	// maxScans bounds time: a scan of a few bytes can cost a pass over the image. Encoders write about ten.
	maxScans = 500
)

// jpegFile is what a JPEG file's markers say.
type jpegFile struct {
	picture
	data   []byte // up to the end marker
	closed bool   // there is an end marker

	progressive, arithmetic bool
	components              []jpegComponent
	scans                   int
}

type jpegComponent struct {
	id    byte
	final uint64 // a bit for each coefficient that has been sent in full
}

func parseJPEG(file []byte) (picture, error) {
	j := &jpegFile{data: file}
	for rest := file[2:]; ; {
		marker, after := nextMarker(rest)
		if marker == markerEOI {
			j.data, j.closed = file[:len(file)-len(after)-2], true
		}
		if j.closed || len(after) < 2 {
			break
		}
		length := max(int(binary.BigEndian.Uint16(after)), 2)
		if length > len(after) {
			j.data = file[:len(file)-len(after)-2]
			break
		}
		if err := j.note(marker, after[2:length]); err != nil {
			return picture{}, err
		}
		rest = after[length:]
	}
	if j.components == nil {
		return picture{}, errShort
	}
	j.inC = j.decode
	return j.picture, nil
}

// nextMarker passes over coded data, padding and restart markers. At the end it returns nothing.
func nextMarker(data []byte) (marker byte, after []byte) {
	for {
		at := bytes.IndexByte(data, 0xff)
		if at < 0 || at+1 == len(data) {
			return 0, nil
		}
		data = data[at+1:]
		if m := data[0]; m >= markerSOF0 && m != 0xff && (m < markerRST0 || m > markerSOI) {
			return m, data[1:]
		}
	}
}

// note takes in one segment.
func (j *jpegFile) note(marker byte, body []byte) error {
	switch {
	case marker == markerSOS:
		return j.noteScan(body)
	case j.scans > 0: // Pillow reads no metadata after the first scan.
	case marker <= markerSOF15 && marker != markerDHT && marker != markerJPG && marker != markerDAC:
		return j.noteFrame(marker, body)
	case marker == markerAPP1 && hasPrefix(body, exifPrefix):
		j.exif = append(j.exif, body[len(exifPrefix):]...)
	case marker == markerAPP1 && hasPrefix(body, xmpPrefix):
		j.xmp = body
	}
	return nil
}

func (j *jpegFile) noteFrame(marker byte, body []byte) error {
	if j.components != nil || len(body) < 6 || len(body) != 6+3*int(body[5]) {
		return errors.New("the frame header is damaged or repeated")
	}
	if bits, n := body[0], body[5]; bits != 8 || n != 1 && n != 3 && n != 4 {
		return errors.Errorf("it has %d channels of %d bits; only 1, 3 or 4 of 8 bits can be read", n, bits)
	}
	j.size = image.Pt(int(binary.BigEndian.Uint16(body[3:])), int(binary.BigEndian.Uint16(body[1:])))
	j.progressive, j.arithmetic = marker&3 == 2, marker&8 != 0
	for rest := body[6:]; len(rest) > 0; rest = rest[3:] {
		j.components = append(j.components, jpegComponent{id: rest[0]})
	}
	return nil
}

func (j *jpegFile) noteScan(body []byte) error {
	if j.scans++; j.scans > maxScans {
		return errors.Errorf("it is past the limit of %d scans", maxScans)
	}
	if len(body) == 0 || len(body) != 4+2*int(body[0]) {
		return nil // The decoder refuses it, if it gets so far.
	}
	selectors, tail := body[1:len(body)-3], body[len(body)-3:]
	sent := ^uint64(0)
	if first, last, lowBit := tail[0], tail[1], tail[2]&15; j.progressive {
		sent = sent << first &^ (sent << last << 1)
		if lowBit != 0 {
			sent = 0
		}
	}
	for ; len(selectors) > 0; selectors = selectors[2:] {
		for i := range j.components {
			if j.components[i].id == selectors[0] {
				j.components[i].final |= sent
			}
		}
	}
	return nil
}

// hasAllScans reports whether the scans give every coefficient in full.
func (j *jpegFile) hasAllScans() bool {
	for _, c := range j.components {
		if ^c.final != 0 {
			return false
		}
	}
	return true
}

// checkEnd refuses a file without an end marker that may lack more. A decoder finds a
// Huffman scan that stops early, but not a missing scan, nor the end of an arithmetic one.
func (j *jpegFile) checkEnd() error {
	if !j.closed && (j.arithmetic || !j.hasAllScans()) {
		return errors.WithStack(errShort)
	}
	return nil
}

func (j *jpegFile) decode(libraries *native.Images) (*image.RGBA, error) {
	if err := j.checkEnd(); err != nil {
		return nil, err
	}
	file := j.data
	if j.closed {
		file = file[:len(file)+2]
	}
	img := rgb.New(j.size)
	if err := libraries.JPEG(img, file, len(j.components)); err != nil {
		return nil, err
	}
	if len(j.components) == 4 { // Pillow takes every such file to hold its inks inverted, as Adobe's do.
		for p := img.Pix; len(p) >= 4; p = p[4:] {
			r, g, b := rgb.FromCMYK(^p[0], ^p[1], ^p[2], ^p[3])
			rgb.Put(p, r, g, b)
		}
	}
	return img, nil
}
