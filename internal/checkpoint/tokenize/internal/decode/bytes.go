package decode

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
)

// ByteLevel reads each character as a byte. A token with any other character is taken as it is.
func ByteLevel(tokens []string) []string {
	var out []byte
	for _, token := range tokens {
		before := len(out)
		for _, r := range token {
			b, ok := chars.ToByte(r)
			if !ok {
				out = append(out[:before], token...)
				break
			}
			out = append(out, b)
		}
	}
	return []string{mend(out)}
}

// mend puts one U+FFFD for each stray byte or unfinished character, as Python does.
// strings.ToValidUTF8 would put one for a whole run of them.
func mend(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	var out strings.Builder
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		for r == utf8.RuneError && size < len(b) && !utf8.FullRune(b[:size+1]) {
			size++
		}
		out.WriteRune(r)
		b = b[size:]
	}
	return out.String()
}

// byteFallback joins each run of tokens such as <0xE2>. If a run is not valid UTF-8, all its bytes are lost.
func byteFallback(tokens []string) []string {
	out := tokens[:0]
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			for range run {
				out = append(out, string(utf8.RuneError))
			}
		} else if len(run) > 0 {
			out = append(out, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && strings.HasSuffix(token, ">") {
			if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
				run = append(run, byte(b))
				continue
			}
		}
		flush()
		out = append(out, token)
	}
	flush()
	return out
}
