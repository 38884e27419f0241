package soundfile

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/pkg/errors"
)

const (
	oggMark       = "OggS"
	oggHeaderSize = 27

	oggFirst, oggLast = 2, 4 // flags of a page
)

// walkOgg checks each page. A part is one stream of a chain.
func walkOgg(c *cursor) ([]part, error) {
	var parts []part
	for hasPrefix(c.peek(4), oggMark) {
		if len(parts) == maxParts {
			return nil, errTooManyParts
		}
		start := c.at
		if err := skipOggStream(c); err != nil {
			return nil, err
		}
		parts = append(parts, part{bytes: c.since(start)})
		c.skipTags()
	}
	end := c.at
	if c.skipTo(oggMark); c.left() > 0 {
		return nil, damagedAt(end)
	}
	return parts, nil
}

func skipOggStream(c *cursor) error {
	var serial, number uint32
	var scratch []byte
	for first := true; ; first = false {
		page := peekOggPage(c)
		switch {
		case c.left() == 0:
			return errors.Errorf("%v, or its writer did not mark its end", errCutShort)
		case page == nil && hasPrefix([]byte(oggMark), string(c.peek(4))):
			return errCutShort
		case page == nil:
			return damagedAt(c.at)
		}
		scratch = append(scratch[:0], page...)
		if !hasPrefix(page, oggMark) || oggSum(scratch) != binary.LittleEndian.Uint32(page[22:]) {
			return damagedAt(c.at)
		}
		flags, itsSerial, itsNumber := page[5], binary.LittleEndian.Uint32(page[14:]), binary.LittleEndian.Uint32(page[18:])
		switch {
		case first && flags&oggFirst == 0:
			return errors.New("its beginning is missing")
		case first && !hasPrefix(page[oggHeaderSize+int(page[26]):], "\x01vorbis", "OpusHead"), !first && itsSerial != serial:
			return errors.New("it holds video, or sound that is not one stream of Vorbis or Opus")
		case !first && itsNumber != number+1:
			return errors.Errorf("pages are missing at byte %d", c.at)
		}
		serial, number = itsSerial, itsNumber
		c.skip(int64(len(page)))
		if flags&oggLast != 0 {
			return nil
		}
	}
}

// peekOggPage returns nil if the file ends within the page.
func peekOggPage(c *cursor) []byte {
	head := c.peek(oggHeaderSize + 255)
	if len(head) < oggHeaderSize || len(head) < oggHeaderSize+int(head[26]) {
		return nil
	}
	size := oggHeaderSize
	for _, segment := range head[oggHeaderSize:][:head[26]] {
		size += 1 + int(segment)
	}
	if page := c.peek(size); len(page) == size {
		return page
	}
	return nil
}

// oggSum overwrites the page. Ogg's sum is CRC-32 with the bits in the other order, and no inversions.
func oggSum(page []byte) uint32 {
	clear(page[22:26])
	for i, b := range page {
		page[i] = bits.Reverse8(b)
	}
	return bits.Reverse32(^crc32.Update(^uint32(0), crc32.IEEETable, page))
}

func damagedAt(at int64) error { return errors.Errorf("it is damaged at byte %d", at) }
