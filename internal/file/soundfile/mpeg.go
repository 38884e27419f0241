package soundfile

import (
	"encoding/binary"

	"github.com/pkg/errors"
)

const (
	// maxJunk is how many bytes may come before a recording's first frame, or after its last.
	maxJunk = 64 << 10
	// maxStray is the same after a recording that does not say how long it is.
	maxStray = 64
)

// A frame is what the header of a frame of MPEG audio says.
type frame struct {
	encoding
	size int
}

// An encoding is what all frames of a recording share.
type encoding struct {
	layer, rate int
	mono        bool
}

// kilobits has the bit rates of layers 1 to 3, for MPEG-1 and then for MPEG-2 and 2.5. Free rates are not read.
var kilobits = [2][3][16]int{{
	{0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
	{0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
	{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
}, {
	{0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
	{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
	{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
}}

// rates is indexed by the bits for the version, and then by those for the rate.
var rates = [4][4]int{0: {11025, 12000, 8000}, 2: {22050, 24000, 16000}, 3: {44100, 48000, 32000}}

func (e encoding) isMPEG1() bool { return e.rate >= 32000 }

func parseFrame(data []byte) (f frame, ok bool) {
	if len(data) < 4 || data[0] != 0xff || data[1]&0xe0 != 0xe0 {
		return f, false
	}
	f.encoding = encoding{layer: 4 - int(data[1]>>1&3), rate: rates[data[1]>>3&3][data[2]>>2&3], mono: data[3]>>6 == 3}
	if f.layer == 4 || f.rate == 0 {
		return f, false
	}
	table := &kilobits[1]
	if f.isMPEG1() {
		table = &kilobits[0]
	}
	bitRate, padding := 1000*table[f.layer-1][data[2]>>4], int(data[2]>>1&1)
	switch {
	case f.layer == 1:
		f.size = 4 * (12*bitRate/f.rate + padding)
	case f.layer == 3 && !f.isMPEG1():
		f.size = 72*bitRate/f.rate + padding
	default:
		f.size = 144*bitRate/f.rate + padding
	}
	return f, bitRate > 0
}

// findFrames returns where the first run of frames begins, within maxJunk, or -1.
func findFrames(data []byte) int {
	for start := range min(len(data), maxJunk) {
		first, ok := parseFrame(data[start:])
		// Four in a row are no accident. Nor are two that begin at once, and reach the end.
		for count, at := 1, start+first.size; ok; count++ {
			if count == 4 || start == 0 && count > 1 && (at+4 > len(data) || tagSize(data[at:]) > 0) {
				return start
			}
			next, found := parseFrame(from(data, at))
			ok, at = found && next.encoding == first.encoding, at+next.size
		}
	}
	return -1
}

// A claim is what a Xing or VBRI header, in a recording's first frame, says of the frames after it. 0 is unknown.
type claim struct{ frames, bytes int64 }

func parseClaim(f frame, data []byte) (c claim, ok bool) {
	sideInformation := 17
	if f.isMPEG1() && !f.mono {
		sideInformation = 32
	} else if !f.isMPEG1() && f.mono {
		sideInformation = 9
	}
	number := func(data []byte) int64 { return int64(binary.BigEndian.Uint32(data)) }
	switch xing, vbri := from(data, 4+sideInformation), from(data, 36); {
	case f.layer != 3:
		return c, false
	case hasPrefix(xing, "Xing", "Info") && len(xing) >= 16 && isZero(data[6:4+sideInformation]):
		fields := xing[8:]
		if xing[7]&1 != 0 {
			c.frames, fields = number(fields), fields[4:]
		}
		if xing[7]&2 != 0 {
			c.bytes = number(fields)
		}
		return c, true
	case hasPrefix(vbri, "VBRI\x00\x01") && len(vbri) >= 18:
		return claim{frames: number(vbri[14:]), bytes: number(vbri[10:])}, true
	}
	return c, false
}

// walkMPEG follows the frames. A part ends at a tag, at another Xing header, or where the encoding changes.
func walkMPEG(c *cursor) ([]part, error) {
	var parts []part
	// Bytes that are no frame can hide a loss, unless they come before all sound or after all that was claimed.
	for harmless := true; ; {
		tagged := c.skipTags()
		data := c.peek(4)
		if _, ok := parseFrame(data); !ok || len(parts) == 0 {
			data = c.peek(headSize)
			junk := findFrames(data)
			switch {
			case junk == 0, junk > 0 && !ok && (harmless || tagged && isZero(data[:junk])):
				c.skip(int64(junk))
			case junk < 0 && len(parts) == 0, len(data) < 4 && hasPrefix(data, "\xff"):
				return nil, errCutShort
			case junk < 0 && (c.left() <= maxStray || c.left() <= maxJunk && (harmless || tagged || hasPrefix(data, "LYRICSBEGIN"))):
				return parts, nil
			default:
				return nil, damagedAt(c.at)
			}
		}
		if len(parts) == maxParts {
			return nil, errTooManyParts
		}
		start := c.at
		var err error
		if harmless, err = skipRecording(c); err != nil {
			return nil, err
		}
		parts = append(parts, part{bytes: c.since(start), mpeg: true})
	}
}

// skipRecording starts at a frame. It reports whether the recording had just the frames that it claims.
func skipRecording(c *cursor) (asClaimed bool, err error) {
	first, _ := parseFrame(c.peek(4))
	claimed, _ := parseClaim(first, c.peek(first.size))
	start, frames := c.at, int64(0)
	for ; ; frames++ {
		f, ok := parseFrame(c.peek(4))
		if !ok || f.encoding != first.encoding {
			break
		}
		data := c.peek(f.size)
		if len(data) < f.size {
			return false, errCutShort
		}
		if _, another := parseClaim(f, data); another && frames > 0 {
			break
		}
		c.skip(int64(f.size))
	}
	// Encoders disagree on whether the header's own frame counts, so the bytes settle a difference of one.
	if frames < claimed.frames || frames == claimed.frames && c.at-start < claimed.bytes {
		return false, errors.Errorf("it is cut short or damaged: it has %d of the %d frames that it claims", frames-1, claimed.frames)
	}
	return claimed.frames > 0 && frames <= claimed.frames+1, nil
}
