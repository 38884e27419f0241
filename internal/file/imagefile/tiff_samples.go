package imagefile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Values of the fields PhotometricInterpretation and SampleFormat.
const (
	whiteIsZero = 0
	blackIsZero = 1
	photoRGB    = 2
	photoMapped = 3
	photoCMYK   = 5
	photoYCbCr  = 6

	formatUnsigned = 1
	formatSigned   = 2
	formatFloat    = 3

	maxSamples = 6 // of a pixel, as in Pillow
)

// tiffSamples holds one strip or tile as libtiff has decompressed it, and turns its rows into pixels.
type tiffSamples struct {
	native.TIFFLayout
	planes   [][]byte // those that give colour
	rowBytes int      // in each plane
	step     int      // samples from one pixel to the next, in each plane
	// put fills dst from the start of the block's y-th row.
	put func(dst []byte, y int)
}

// newTIFFSamples takes the kinds of pixel that Pillow does, but for CIELAB.
func newTIFFSamples(layout native.TIFFLayout) (*tiffSamples, error) {
	s := &tiffSamples{TIFFLayout: layout, step: layout.Samples}
	if s.Planar {
		s.step = 1
	}
	grey := s.Photometric == whiteIsZero || s.Photometric == blackIsZero || s.Photometric == photoYCbCr && s.Samples == 1
	// One channel, perhaps with alpha beside it.
	single := !s.Premultiplied && (s.step == 1 || s.step == 2 && s.Bits == 8)
	indices := single && s.Format != formatFloat && slices.Contains([]int{1, 2, 4, 8}, s.Bits)
	colours := s.Format == formatUnsigned && (s.Bits == 8 || s.Bits == 16)
	channels := 1
	switch level := levelReader(s.Format, s.Bits); {
	case s.Samples > maxSamples:
	case grey && indices:
		greys := rgb.Greys(s.Bits)
		if s.Photometric == whiteIsZero {
			slices.Reverse(greys[:1<<s.Bits])
		}
		s.put = s.indexed(greys)
	case grey && single && level != nil:
		s.put = s.deepGrey(level)
	case s.Photometric == photoMapped && indices:
		s.put = s.indexed((*rgb.Palette)(&s.Palette))
	case s.Photometric == photoRGB && colours && s.Samples >= 4 && s.Premultiplied:
		channels, s.put = 4, s.putPremultiplied
	case s.Photometric == photoRGB && colours && s.Samples >= 3:
		channels, s.put = 3, s.putRGB
	case s.Photometric == photoCMYK && colours && s.Samples >= 4 && !s.Premultiplied:
		channels, s.put = 4, s.putCMYK
	}
	if s.put == nil {
		return nil, errors.Errorf("its pixels (photometric interpretation %d, %d samples of %d bits, sample format %d) cannot be read; save it as RGB",
			s.Photometric, s.Samples, s.Bits, s.Format)
	}
	if !s.Planar {
		channels = 1
	}
	s.rowBytes = (s.Block.X*s.step*s.Bits + 7) / 8
	for range channels {
		s.planes = append(s.planes, make([]byte, s.rowBytes*s.Block.Y))
	}
	return s, nil
}

func (s *tiffSamples) indexed(palette *rgb.Palette) func(dst []byte, y int) {
	buffer, bits, step := make([]byte, s.Block.X), s.Bits, s.step*s.Bits
	return func(dst []byte, y int) {
		row, indices := s.planes[0][y*s.rowBytes:], buffer[:len(dst)/4]
		if step == 8 {
			indices = row[:len(indices)]
		} else {
			for x := range indices {
				indices[x] = row[x*step>>3] << (x * step & 7) >> ((8 - bits) & 7)
			}
		}
		palette.Put(dst, indices)
	}
}

// deepGrey is for grey of more than 8 bits. Pillow clips it all, which turns most such pictures
// white. Unsigned samples of up to 16 bits have a known range, so here they are scaled.
func (s *tiffSamples) deepGrey(level func(row []byte, x int) int32) func(dst []byte, y int) {
	var shift, invert byte
	if s.Format == formatUnsigned && s.Bits <= 16 {
		if shift = byte(s.Bits - 8); s.Photometric == whiteIsZero {
			invert = 255
		}
	}
	return func(dst []byte, y int) {
		row := s.planes[0][y*s.rowBytes:]
		for x := range len(dst) / 4 {
			v := rgb.Clamp(level(row, x)>>shift) ^ invert
			rgb.Put(dst[4*x:], v, v, v)
		}
	}
}

// levelReader returns the function that reads a row's x-th sample, or nil.
func levelReader(format, bits int) func(row []byte, x int) int32 {
	order := binary.NativeEndian
	switch [2]int{format, bits} {
	case [2]int{formatUnsigned, 12}:
		return func(row []byte, x int) int32 {
			return int32(binary.BigEndian.Uint16(row[x*3/2:]) << (x & 1 * 4) >> 4)
		}
	case [2]int{formatUnsigned, 16}:
		return func(row []byte, x int) int32 { return int32(order.Uint16(row[2*x:])) }
	case [2]int{formatSigned, 16}:
		return func(row []byte, x int) int32 { return int32(int16(order.Uint16(row[2*x:]))) }
	case [2]int{formatUnsigned, 32}, [2]int{formatSigned, 32}: // Pillow takes both for signed.
		return func(row []byte, x int) int32 { return int32(order.Uint32(row[4*x:])) }
	case [2]int{formatFloat, 32}:
		return func(row []byte, x int) int32 {
			if v := math.Float32frombits(order.Uint32(row[4*x:])); v > 0 {
				return int32(min(v, 255))
			}
			return 0
		}
	}
	return nil
}

// highByte is where a 16-bit sample has it.
var highByte = int(binary.NativeEndian.Uint16([]byte{0, 1}) >> 8)

// channel returns the y-th row from the high byte of its first sample of channel c, and the bytes from one to the next.
func (s *tiffSamples) channel(c, y int) (row []byte, step int) {
	width := s.Bits / 8
	at := y*s.rowBytes + (width-1)*highByte
	if s.Planar {
		return s.planes[c][at:], width
	}
	return s.planes[0][at+c*width:], s.step * width
}

func (s *tiffSamples) putRGB(dst []byte, y int) {
	r, step := s.channel(0, y)
	g, _ := s.channel(1, y)
	b, _ := s.channel(2, y)
	for at := 0; len(dst) >= 4; dst, at = dst[4:], at+step {
		rgb.Put(dst, r[at], g[at], b[at])
	}
}

// putFour leaves the fourth channel in place of alpha.
func (s *tiffSamples) putFour(dst []byte, y int) {
	s.putRGB(dst, y)
	fourth, step := s.channel(3, y)
	for x := range len(dst) / 4 {
		dst[4*x+3] = fourth[x*step]
	}
}

func (s *tiffSamples) putPremultiplied(dst []byte, y int) {
	s.putFour(dst, y)
	unmultiply(dst)
}

func (s *tiffSamples) putCMYK(dst []byte, y int) {
	s.putFour(dst, y)
	for p := dst; len(p) >= 4; p = p[4:] {
		r, g, b := rgb.FromCMYK(p[0], p[1], p[2], p[3])
		rgb.Put(p, r, g, b)
	}
}
