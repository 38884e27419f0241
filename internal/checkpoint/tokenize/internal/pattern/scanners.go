package pattern

import (
	"bytes"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
)

// GPT2 is the pattern of the ByteLevel pre-tokenizer.
var GPT2 = scanner(gpt2)

// Words is \w+|[^\w\s]+.
var Words = scanner(func(b []byte) int {
	return max(chars.Span(b, chars.Word, chars.Word), chars.Span(b, chars.Word|chars.Space, 0))
})

const (
	llamaHead = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|`
	llamaTail = `| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// CLIP matches the words of that model's tokenizer.
const CLIP = `<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`

// scanners stand in for the expressions that most files use. They are many times faster, and linear.
var scanners = map[string]Pattern{
	`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`: GPT2,

	llamaHead + `\p{N}{1,3}` + llamaTail: scanner(func(b []byte) int { return llama(b, 3) }),
	llamaHead + `\p{N}` + llamaTail:      scanner(func(b []byte) int { return llama(b, 1) }),

	CLIP: scanner(clip),

	`\s+`: scanner(func(b []byte) int { return chars.Span(b, chars.Space, chars.Space) }),
	`\s{2,}|[\n\r\t]`: scanner(func(b []byte) int {
		_, first := utf8.DecodeRune(b)
		if n := chars.Span(b, chars.Space, chars.Space); n > first || b[0] == '\n' || b[0] == '\r' || b[0] == '\t' {
			return n
		}
		return 0
	}),
	` {2,}`: scanner(func(b []byte) int {
		if n := len(b) - len(bytes.TrimLeft(b, " ")); n >= 2 {
			return n
		}
		return 0
	}),
}

// scanner makes a pattern of a function that returns the length of the match at the start of b, or 0.
func scanner(match func(b []byte) int) Pattern {
	return Pattern{Each: func(b []byte, found func(start, end int)) {
		for i := 0; i < len(b); {
			size := match(b[i:])
			if size > 0 {
				found(i, i+size)
			} else {
				_, size = utf8.DecodeRune(b[i:])
			}
			i += size
		}
	}}
}

const kinds = chars.Letter | chars.Number | chars.Space

func gpt2(b []byte) int {
	if n := contraction(b, bytes.Equal); n > 0 {
		return n
	}
	lead := leadingBlank(b)
	if class, _ := chars.First(b[lead:]); class&chars.Space == 0 {
		return lead + chars.Span(b[lead:], kinds, class&kinds)
	}
	return leaveLast(b, chars.Span(b, chars.Space, chars.Space))
}

func llama(b []byte, digits int) int {
	if n := contraction(b, bytes.EqualFold); n > 0 {
		return n
	}
	class, size := chars.First(b)
	if class&chars.Number != 0 {
		n := 0
		for ; digits > 0 && class&chars.Number != 0; digits-- {
			n += size
			class, size = chars.First(b[n:])
		}
		return n
	}
	if b[0] != '\r' && b[0] != '\n' {
		if n := chars.Span(b[size:], chars.Letter, chars.Letter); n > 0 || class&chars.Letter != 0 {
			return size + n
		}
	}
	lead := leadingBlank(b)
	if n := chars.Span(b[lead:], kinds, 0); n > 0 {
		return len(b) - len(bytes.TrimLeft(b[lead+n:], "\r\n"))
	}
	n := chars.Span(b, chars.Space, chars.Space)
	if i := bytes.LastIndexAny(b[:n], "\r\n"); i >= 0 {
		return i + 1
	}
	return leaveLast(b, n)
}

func clip(b []byte) int {
	for _, token := range []string{"<|startoftext|>", "<|endoftext|>"} {
		if len(b) >= len(token) && string(b[:len(token)]) == token {
			return len(token)
		}
	}
	if n := contraction(b, bytes.Equal); n > 0 {
		return n
	}
	switch class, size := chars.First(b); {
	case class&chars.Space != 0:
		return 0
	case class&chars.Number != 0:
		return size
	default:
		return chars.Span(b, kinds, class&kinds)
	}
}

// The long s is here since it is an s when case is ignored.
var contractions = bytes.Fields([]byte("s t re ve m ll d ſ"))

func contraction(b []byte, equal func(a, b []byte) bool) int {
	if b[0] != '\'' {
		return 0
	}
	for _, ending := range contractions {
		want := ending
		if ending[0] >= utf8.RuneSelf {
			want = contractions[0]
		}
		if n := 1 + len(ending); n <= len(b) && equal(b[1:n], want) {
			return n
		}
	}
	return 0
}

// leadingBlank is " ?" before at least one more character.
func leadingBlank(b []byte) int {
	if len(b) > 1 && b[0] == ' ' {
		return 1
	}
	return 0
}

// leaveLast is \s+(?!\S)|\s+ where b starts with n bytes of white space.
func leaveLast(b []byte, n int) int {
	if _, last := utf8.DecodeLastRune(b[:n]); n < len(b) && n > last {
		return n - last
	}
	return n
}
