package pattern

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/pkg/errors"
)

func compileRegex(source string) (Pattern, error) {
	translated, err := translate(source)
	var re *regexp2.Regexp
	if err == nil {
		re, err = regexp2.Compile(translated, regexp2.Multiline)
	}
	if err != nil {
		return Pattern{}, errors.Wrapf(err, "the pattern %q is not supported", source)
	}
	return Pattern{FarSighted: true, Each: func(b []byte, found func(start, end int)) {
		if len(b) == 0 {
			return
		}
		runes := bytes.Runes(b)
		index, offset, previous := 0, 0, -1
		toBytes := func(target int) int {
			for ; index < target; index++ {
				offset += utf8.RuneLen(runes[index])
			}
			return offset
		}
		// Matching fails only by a timeout, and none is set.
		for m, _ := re.FindRunesMatch(runes); m != nil; m, _ = re.FindNextMatch(m) {
			// Oniguruma gives no empty match at the end of another.
			if start, end := toBytes(m.Index), toBytes(m.Index+m.Length); end != previous {
				found(start, end)
				previous = end
			}
		}
	}}, nil
}

// foreign finds what regexp2 would accept with another meaning than Oniguruma's.
var foreign = regexp.MustCompile(`^(\\[hHRXKNOyYG]|\(\?[a-z-]*m[a-z-]*[:)])`)

// translate rewrites Oniguruma's syntax, which the files use, as regexp2's.
func translate(source string) (string, error) {
	var out strings.Builder
	depth := 0
	for i := 0; i < len(source); i++ {
		rest := source[i:]
		switch c := rest[0]; {
		case foreign.MatchString(rest):
			return "", errors.Errorf("it uses %s", foreign.FindString(rest))
		case c == '\\' && len(rest) > 1:
			out.WriteString(rest[:2])
			i++
		case depth > 0 && (strings.HasPrefix(rest, "[^") || strings.HasPrefix(rest, "[:") || strings.HasPrefix(rest, "&&")):
			return "", errors.Errorf("it uses %s inside a character class", rest[:2])
		case c == '[':
			// A class inside a class adds its members.
			if depth++; depth == 1 {
				out.WriteByte(c)
			}
		case c == ']' && depth > 0:
			if depth--; depth == 0 {
				out.WriteByte(c)
			}
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), nil
}
