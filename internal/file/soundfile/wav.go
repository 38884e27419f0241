package soundfile

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"
)

const (
	maxFormatSize = 1 << 12
	// maxSlack is how many bytes that are neither a chunk nor a tag may follow the samples.
	maxSlack = 512
	wavMPEG  = 0x55
)

var errLongerThanSaid = errors.New("it has more samples than its header says")

// A wave is what a WAV file's chunks say before its samples.
type wave struct {
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	end    int64  // where the file should end
	format []byte // the chunk "fmt "
	size   int64  // of the samples
}

// walkWAV finds the samples, and gives them a plain header that has their true size.
func walkWAV(c *cursor) ([]part, error) {
	w, err := readChunks(c)
	if err != nil {
		return nil, err
	}
	if err := checkRate(int(w.order.Uint32(w.format[4:]))); err != nil {
		return nil, err
	}
	block := max(int64(w.order.Uint16(w.format[12:])), 1)
	streamed := w.sizeIsUnknown(c, block)
	if streamed {
		w.size = c.left()
	} else if w.size > c.left() {
		return nil, errors.Errorf("%v: it has %d of the %d bytes of samples that it claims", errCutShort, c.left(), w.size)
	}
	start := c.at
	c.skip(w.size)
	samples := c.since(start)
	padded := block%2 == 1 && w.size%2 == 0 && w.size%block == 1
	switch {
	case w.size == 0:
		return nil, errNoSamples
	case w.order.Uint16(w.format) == wavMPEG:
		return walkMPEG(newCursor(samples))
	case streamed && w.size%block != 0 && !padded:
		return nil, errCutShort
	case !w.endsWell(c):
		return nil, errLongerThanSaid
	}
	header := w.header()
	return []part{{bytes: io.NewSectionReader(joined{header, samples}, 0, int64(len(header))+w.size)}}, nil
}

// readChunks leaves c at the samples.
func readChunks(c *cursor) (w wave, err error) {
	start, head := c.at, c.peek(12)
	if len(head) < 12 {
		return w, errCutShort
	}
	w.order = binary.LittleEndian
	if hasPrefix(head, "RIFX") {
		w.order = binary.BigEndian
	}
	w.end = start + 8 + int64(w.order.Uint32(head[4:]))
	c.skip(12)
	wideSize := int64(math.MaxUint32)
	for {
		head = c.peek(8)
		if len(head) < 8 {
			return w, errCutShort
		}
		id, size := string(head[:4]), int64(w.order.Uint32(head[4:]))
		c.skip(8)
		body := c.peek(int(min(size, maxFormatSize)))
		switch {
		case id == "data" && len(w.format) < 16:
			return w, errors.New("it has no format before its samples")
		case id == "data" && size == math.MaxUint32:
			w.size = wideSize
			return w, nil
		case id == "data":
			w.size = size
			return w, nil
		case id == "fmt " && w.format == nil:
			w.format = slices.Clone(body)
		case id == "ds64" && len(body) >= 16:
			w.end = start + 8 + int64(min(w.order.Uint64(body), 1<<62))
			if wide := w.order.Uint64(body[8:]); wide < math.MaxInt64 {
				wideSize = int64(wide)
			}
		}
		c.skip(size)
		if size%2 == 1 && !hasPrefix(c.peek(4), "data", "fmt ") { // Some writers leave the padding out.
			c.skip(1)
		}
	}
}

// sizeIsUnknown knows what programs put in a header that they cannot go back to, as in a pipe.
func (w wave) sizeIsUnknown(c *cursor, block int64) bool {
	const ffmpeg, sox, lame, arecord, gstreamer = math.MaxUint32, 0x7ffff000, math.MaxInt32, 1 << 31, 0x7fff0000
	switch {
	case w.end == c.file.Size() && w.size <= c.left() && (w.size > 0 || w.isChunk(c)):
		return false
	case w.size == sox-sox%block:
		return true
	}
	return slices.Contains([]int64{0, ffmpeg, sox, lame, arecord, gstreamer}, w.size)
}

func (w wave) isChunk(c *cursor) bool {
	head := c.peek(8)
	return len(head) == 8 && !hasPrefix(head, "RIFF", "RF64") && int64(w.order.Uint32(head[4:])) <= c.left() &&
		!slices.ContainsFunc(head[:4], func(b byte) bool { return b < ' ' || b > '~' })
}

// endsWell reports whether what follows the samples is anything but more of them, as it is if the
// writer stopped before it could mend the header.
func (w wave) endsWell(c *cursor) bool {
	if w.size%2 == 1 && !w.isChunk(c) {
		c.skip(1)
	}
	c.skip(max(w.end-c.at, 0))
	for c.skipTags(); w.isChunk(c); c.skipTags() {
		size := int64(w.order.Uint32(c.peek(8)[4:]))
		c.skip(8 + size + size%2)
	}
	return c.left() <= maxSlack || c.left() <= headSize && isZero(c.peek(headSize))
}

func (w wave) header() []byte {
	chunk := func(to []byte, id string, size int64) []byte {
		return w.order.AppendUint32(append(to, id...), uint32(min(size, math.MaxUint32)))
	}
	format := append(chunk(nil, "fmt ", int64(len(w.format))), w.format...)
	format = chunk(append(format, make([]byte, len(format)%2)...), "data", w.size)
	size := 4 + int64(len(format)) + w.size
	switch {
	case w.order == binary.BigEndian:
		return slices.Concat(chunk(nil, "RIFX", size), []byte("WAVE"), format)
	case size < math.MaxUint32:
		return slices.Concat(chunk(nil, "RIFF", size), []byte("WAVE"), format)
	}
	const wideSize = 28
	wide := w.order.AppendUint64(w.order.AppendUint64(nil, uint64(size+8+wideSize)), uint64(w.size))
	return slices.Concat(chunk(nil, "RF64", size), chunk([]byte("WAVE"), "ds64", wideSize), wide, make([]byte, wideSize-len(wide)), format)
}

// joined is a header and what follows it.
type joined struct {
	header []byte
	rest   io.ReaderAt
}

func (j joined) ReadAt(to []byte, at int64) (int, error) {
	n := copy(to, j.header[min(at, int64(len(j.header))):])
	if n == len(to) {
		return n, nil
	}
	more, err := j.rest.ReadAt(to[n:], at+int64(n-len(j.header)))
	return n + more, err
}
