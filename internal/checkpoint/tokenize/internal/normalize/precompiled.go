package normalize

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/pkg/errors"
	"github.com/rivo/uniseg"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// charsmap is SentencePiece's table of replacements: a double-array trie whose
// values point into a list of strings, each ended by a zero.
type charsmap struct {
	units   []uint32
	strings []byte
}

func readCharsmap(data []byte) (*charsmap, error) {
	damaged := errors.New("precompiled_charsmap is damaged; get the file again")
	if len(data) < 4 {
		return nil, damaged
	}
	size, data := uint64(binary.LittleEndian.Uint32(data)), data[4:]
	if size < 4 || size > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	m := &charsmap{units: make([]uint32, size/4), strings: data[size:]}
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	return m, nil
}

// lookup returns the replacement for the shortest prefix of key that has one.
// Python puts that in place of the whole key.
func (m *charsmap) lookup(key []byte) ([]byte, bool) {
	replacement, size := m.match(key, false)
	return replacement, size > 0
}

// match finds the rule for the shortest or the longest prefix of key, whose size is 0 if there is none.
func (m *charsmap) match(key []byte, longest bool) (replacement []byte, size int) {
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	count := uint32(len(m.units))
	at := offset(m.units[0])
	for i, label := range key {
		at ^= uint32(label)
		if label == 0 || at >= count || m.units[at]&(1<<31|0xff) != uint32(label) {
			break
		}
		unit := m.units[at]
		if at ^= offset(unit); unit&(1<<8) != 0 && at < count && (i+1 == len(key) || utf8.RuneStart(key[i+1])) {
			start := min(int(m.units[at]&^(1<<31)), len(m.strings))
			replacement, _, _ = bytes.Cut(m.strings[start:], []byte{0})
			if size = i + 1; !longest {
				break
			}
		}
	}
	return replacement, size
}

// wholeCluster is the size from which Python looks a cluster's characters up one by one.
const wholeCluster = 6

func (m *charsmap) apply(a *text.Arena, t text.Text) text.Text {
	edits, changed := a.Edits(len(t.Bytes)), false
	for rest := t.Bytes; len(rest) > 0; {
		cluster := firstCluster(rest)
		rest = rest[len(cluster):]
		if 1 < len(cluster) && len(cluster) < wholeCluster {
			if replacement, ok := m.lookup(cluster); ok {
				edits, changed = substitute(edits, utf8.RuneCount(cluster), replacement), true
				continue
			}
		}
		for len(cluster) > 0 {
			r, size := utf8.DecodeRune(cluster)
			if replacement, ok := m.lookup(cluster[:size]); ok {
				edits, changed = substitute(edits, 1, replacement), true
			} else {
				edits = append(edits, text.Edit{Rune: r})
			}
			cluster = cluster[size:]
		}
	}
	if !changed {
		return t
	}
	return a.Apply(t, edits)
}

func firstCluster(b []byte) []byte {
	if len(b) == 1 || b[0]|b[1] < utf8.RuneSelf && b[0] != '\r' {
		return b[:1]
	}
	cluster, _, _, _ := uniseg.FirstGraphemeCluster(b, -1)
	return cluster
}

// substitute adds the edits that put replacement in place of old characters. A
// removal at the very start is not counted, as in Python, so later offsets lag.
func substitute(edits []text.Edit, old int, replacement []byte) []text.Edit {
	for _, r := range string(replacement) {
		edit := text.Edit{Rune: r}
		if old--; old < 0 {
			edit.Change = 1
		}
		edits = append(edits, edit)
	}
	if old > 0 && len(edits) > 0 {
		edits[len(edits)-1].Change -= int32(old)
	}
	return edits
}
