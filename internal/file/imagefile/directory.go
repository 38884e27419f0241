package imagefile

import (
	"encoding/binary"
	"math"

	"github.com/pkg/errors"
)

// Tags and kinds of value, as TIFF 6.0 numbers them.
const (
	tagWidth       = 256
	tagHeight      = 257
	tagOrientation = 274
	tagXMP         = 700

	kindByte     = 1
	kindShort    = 3
	kindLong     = 4
	kindRational = 5
	kindSShort   = 8
	kindSLong    = 9
	kindLong8    = 16
)

// kindBytes gives the size of one value of each kind.
var kindBytes = [...]uint64{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8}

// A directory holds the fields of the first image in a TIFF file. EXIF has the same form.
type directory map[uint16]field

type field struct {
	order binary.ByteOrder
	kind  uint16
	count int
	data  []byte
}

// readDirectory returns the fields that it could read, even with an error.
func readDirectory(file []byte) (directory, error) {
	var order binary.ByteOrder = binary.LittleEndian
	switch {
	case len(file) < 16:
		return nil, errShort
	case hasPrefix(file, "MM"):
		order = binary.BigEndian
	case !hasPrefix(file, "II"):
		return nil, errors.New("no byte order")
	}
	// BigTIFF has wider offsets and counts.
	word, countBytes := uint64(4), uint64(2)
	if order.Uint16(file[2:]) == '+' {
		word, countBytes = 8, 8
	}
	entries := from(file, unsigned(order, file[word:2*word]))
	if uint64(len(entries)) < countBytes {
		return nil, errShort
	}
	n, entries := unsigned(order, entries[:countBytes]), entries[countBytes:]
	tags := directory{}
	for range min(n, math.MaxUint16) {
		if uint64(len(entries)) < 4+2*word {
			return tags, errShort
		}
		tag, kind := order.Uint16(entries), order.Uint16(entries[2:])
		count, data := unsigned(order, entries[4:4+word]), entries[4+word:4+2*word]
		entries = entries[4+2*word:]
		if int(kind) >= len(kindBytes) || kindBytes[kind] == 0 || count == 0 {
			continue
		}
		if count > word/kindBytes[kind] {
			data = from(file, unsigned(order, data))
		}
		if count > uint64(len(data))/kindBytes[kind] {
			return tags, errShort
		}
		tags[tag] = field{order, kind, int(count), data[:count*kindBytes[kind]]}
	}
	return tags, nil
}

// number returns a field's first value, or -1 if that is not a whole number that fits 31 bits.
func (d directory) number(tag uint16, absent int) int {
	f, ok := d[tag]
	if !ok {
		return absent
	}
	value := uint64(math.MaxUint64)
	switch f.kind {
	case kindByte, kindShort, kindLong, kindSShort, kindSLong, kindLong8:
		value = unsigned(f.order, f.data[:kindBytes[f.kind]])
	case kindRational:
		if top, bottom := f.order.Uint32(f.data), f.order.Uint32(f.data[4:]); bottom != 0 && top%bottom == 0 {
			value = uint64(top / bottom)
		}
	}
	if value > math.MaxInt32 {
		return -1
	}
	return int(value)
}

// unsigned reads a number of 1, 2, 4 or 8 bytes.
func unsigned(order binary.ByteOrder, data []byte) uint64 {
	switch len(data) {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(order.Uint16(data))
	case 4:
		return uint64(order.Uint32(data))
	}
	return order.Uint64(data)
}
