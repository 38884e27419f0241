package chars

// Byte-level vocabularies spell each byte as a printable character: itself where
// it is one, and otherwise the next unused character from U+0100.
var byteToRune, runeToByte = func() (forward [256]rune, back [0x144]int16) {
	for r := range back {
		back[r] = -1
	}
	next := rune(0x100)
	for b := range rune(256) {
		r := b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			r = next
			next++
		}
		forward[b], back[r] = r, int16(b)
	}
	return forward, back
}()

// FromByte returns the character that stands for b in a byte-level vocabulary.
func FromByte(b byte) rune { return byteToRune[b] }

// ToByte is the inverse of FromByte.
func ToByte(r rune) (byte, bool) {
	if int(r) >= len(runeToByte) || runeToByte[r] < 0 {
		return 0, false
	}
	return byte(runeToByte[r]), true
}
