package chat

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/pkg/errors"
)

// tag is the words of a statement or an expression, or else text.
type tag struct {
	kind  byte // '%', '{', or 0 for text
	words []string
	text  string
}

// maxWords bounds the depth of the library's stack for one tag.
const maxWords = 2000

var (
	opener   = regexp.MustCompile(`\{[{%#][-+]?`)
	word     = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+(?:\.\d+)?|[A-Za-z_]\w*|\*\*|//|[=!<>]=|[-+*/%~|.,:=<>()[\]{}])`)
	endOfRaw = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// scan cuts a template into tags, and drops the white space that Jinja does with trim_blocks and lstrip_blocks.
func scan(source string) (tags []tag, err error) {
	source = strings.TrimSuffix(newlines.Replace(source), "\n")
	for rest, next := source, opener; ; {
		at, start := next.FindStringIndex(rest), len(source)-len(rest)
		if at == nil && next == opener {
			return append(tags, tag{text: rest}), nil
		} else if at == nil {
			return nil, errors.New("a raw block is not closed")
		}
		text, open := rest[:at[0]], opener.FindString(rest[at[0]:])
		t, line := tag{kind: open[1]}, strings.LastIndexByte(text, '\n')+1
		if strings.HasSuffix(open, "-") {
			text = strings.TrimRightFunc(text, isSpace)
		} else if startsLine := line > 0 || start == 0 || source[start-1] == '\n'; startsLine && len(open) == 2 && t.kind != '{' &&
			strings.TrimFunc(text[line:], isSpace) == "" {
			text = text[:line]
		}
		tags = append(tags, tag{text: text})

		var sign byte
		if sign, rest, err = t.read(rest[at[0]+len(open):]); err != nil {
			return nil, errors.WithMessagef(err, "line %d", 1+strings.Count(source[:start+at[0]], "\n"))
		}
		switch raw := t.kind == '%' && len(t.words) == 1 && t.words[0] == "raw"; {
		case sign == '-':
			rest = strings.TrimLeftFunc(rest, isSpace)
		case sign != '+' && t.kind != '{' && !raw:
			rest = strings.TrimPrefix(rest, "\n")
		}
		switch {
		case next == endOfRaw:
			next = opener
		case t.kind == '%' && t.words[0] == "raw":
			next = endOfRaw
		case t.kind != '#':
			tags = append(tags, t)
		}
	}
}

// read takes a tag's words. It returns the sign before its closer, if any, and what follows that.
func (t *tag) read(s string) (sign byte, rest string, err error) {
	if t.kind == '#' {
		comment, rest, ok := strings.Cut(s, "#}")
		if !ok {
			return 0, "", errors.New("a comment is not closed")
		}
		return (" " + comment)[len(comment)], rest, nil
	}
	closer := map[byte]string{'%': "%}", '{': "}}"}[t.kind]
	for braces := 0; len(t.words) <= maxWords; {
		s = strings.TrimLeftFunc(s, isSpace)
		if braces == 0 && len(t.words) > 0 {
			for _, sign := range []string{"-", "+", ""} {
				if rest, ok := strings.CutPrefix(s, sign+closer); ok {
					return (sign + " ")[0], rest, nil
				}
			}
		}
		w := word.FindString(s)
		switch {
		case w == "":
			return 0, "", errors.Errorf("a tag is not closed, or cannot hold %.10q", s)
		case strings.HasPrefix(w, "__"):
			return 0, "", errors.Errorf("the name %s is reserved", w)
		case w == "{":
			braces++
		case w == "}":
			braces--
		}
		t.words, s = append(t.words, w), s[len(w):]
	}
	return 0, "", errors.Errorf("a tag has more than %d words", maxWords)
}
