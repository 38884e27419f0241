package jinja

import (
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

// tag is the words of a statement or an expression, or else text.
type tag struct {
	kind  byte // '%', '{', '#', or 0 for text
	words []string
	text  string
	line  int
}

// maxWords bounds the depth of the stack for one tag.
const maxWords = 2000

const (
	stringPattern  = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
	digitsPattern  = `\d+(?:_\d+)*`
	decimalPattern = digitsPattern + `(?:\.` + digitsPattern + `)?(?:[eE][-+]?` + digitsPattern + `)?`
	namePattern    = `[\pL_][\pL\w]*`
	signPattern    = `\*\*|//|[=!<>]=|[-+*/%~|.,:=<>()[\]{}]`
)

var (
	opener   = regexp.MustCompile(`\{[{%#][-+]?`)
	word     = regexp.MustCompile(`^(?s:` + stringPattern + `|0[bBoOxX]\w+|` + decimalPattern + `|` + namePattern + `|` + signPattern + `)`)
	afterDot = regexp.MustCompile(`^(?:\d+|` + namePattern + `)`) // In a.0.1 there is no fraction.
	endOfRaw = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// scan cuts a template into tags, and drops the white space that Jinja does with trim_blocks and lstrip_blocks.
func scan(source string) (tags []tag, err error) {
	source = strings.TrimSuffix(newlines.Replace(source), "\n")
	line, counted := 1, 0
	for rest, next := source, opener; ; {
		at, start := next.FindStringIndex(rest), len(source)-len(rest)
		if at == nil && next == opener {
			return append(tags, tag{text: rest, line: line}), nil
		} else if at == nil {
			return nil, errors.Errorf("line %d: a raw block is not closed", line)
		}
		line += strings.Count(source[counted:start+at[0]], "\n")
		counted = start + at[0]
		open := opener.FindString(rest[at[0]:])
		tags = append(tags, tag{text: trimBefore(open, rest[:at[0]], start == 0 || source[start-1] == '\n'), line: line})

		t := tag{kind: open[1], line: line}
		var sign byte
		sign, rest, err = t.read(rest[at[0]+len(open):])
		if err != nil {
			return nil, errors.WithMessagef(err, "line %d", line)
		}
		raw := t.kind == '%' && len(t.words) == 1 && t.words[0] == "raw"
		switch {
		case sign == '-':
			rest = strings.TrimLeftFunc(rest, isSpace)
		case sign != '+' && t.kind != '{' && !raw:
			rest = strings.TrimPrefix(rest, "\n")
		}
		switch {
		case next == endOfRaw:
			next = opener
		case raw:
			next = endOfRaw
		case t.kind != '#':
			tags = append(tags, t)
		}
	}
}

// trimBefore returns what an opener leaves of the text before it.
func trimBefore(open, text string, startsLine bool) string {
	lastLine := strings.LastIndexByte(text, '\n') + 1
	switch {
	case strings.HasSuffix(open, "-"):
		return strings.TrimRightFunc(text, isSpace)
	case open != "{%" && open != "{#":
		return text
	case (lastLine > 0 || startsLine) && strings.TrimFunc(text[lastLine:], isSpace) == "":
		return text[:lastLine]
	}
	return text
}

// read takes a tag's words. It returns the sign before its closer, if any, and what follows that.
func (t *tag) read(s string) (sign byte, rest string, err error) {
	closers := []string{"-}}", "}}"}
	switch t.kind {
	case '%':
		closers = []string{"-%}", "+%}", "%}"}
	case '#':
		comment, rest, ok := strings.Cut(s, "#}")
		if !ok {
			return 0, "", errors.New("a comment is not closed")
		}
		return (" " + comment)[len(comment)], rest, nil
	}
	for braces, next := 0, word; len(t.words) <= maxWords; {
		s = strings.TrimLeftFunc(s, isSpace)
		for _, closer := range closers {
			if braces == 0 && strings.HasPrefix(s, closer) {
				return closer[0], s[len(closer):], nil
			}
		}
		w := next.FindString(s)
		next = word
		switch w {
		case "":
			return 0, "", errors.Errorf("a tag is not closed, or cannot hold %.10q", s)
		case "{":
			braces++
		case "}":
			braces--
		case ".":
			next = afterDot
		}
		t.words, s = append(t.words, w), s[len(w):]
	}
	return 0, "", errors.Errorf("a tag has more than %d words", maxWords)
}
