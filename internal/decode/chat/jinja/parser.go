package jinja

import (
	"regexp"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// maxNesting bounds blocks inside blocks and brackets inside brackets, together.
const maxNesting = 100

// parser turns tags into functions that render them.
type parser struct {
	tags    []tag
	words   []string // the rest of the current tag
	line    int
	frame   *frame
	nesting int
	inLoop  bool
	inMacro bool
	callers int // how often the variable caller has been read so far
}

func (p *parser) enter() {
	p.nesting++
	if p.nesting > maxNesting {
		fail("blocks and brackets nest more than %d deep", maxNesting)
	}
}

func (p *parser) leave() { p.nesting-- }

// peek returns a word further on, or "" past the tag's end.
func (p *parser) peek(ahead int) string {
	if ahead < len(p.words) {
		return p.words[ahead]
	}
	return ""
}

func (p *parser) at(words ...string) bool { return slices.Contains(words, p.peek(0)) }

func (p *parser) next() string {
	if len(p.words) == 0 {
		fail("the tag ends too soon")
	}
	w := p.words[0]
	p.words = p.words[1:]
	return w
}

// accept takes the next word if it is this one.
func (p *parser) accept(word string) bool {
	found := p.at(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if w := p.next(); w != word {
		fail("%.40s stands where %s should", w, word)
	}
}

func (p *parser) endOfTag() {
	if len(p.words) > 0 {
		fail("%.40s is out of place", p.words[0])
	}
}

func (p *parser) name() string {
	w := p.next()
	if !isName(w) {
		fail("%.40s stands where a name should", w)
	}
	return w
}

// separated calls item for each one of a list with commas, and takes the closer.
func (p *parser) separated(closer string, item func()) {
	for !p.at(closer) {
		item()
		if !p.accept(",") {
			break
		}
	}
	p.expect(closer)
}

func isName(word string) bool {
	r, _ := utf8.DecodeRuneInString(word)
	return r == '_' || unicode.IsLetter(r)
}

func isString(word string) bool { return word != "" && (word[0] == '"' || word[0] == '\'') }

func isNumeral(word string) bool { return word != "" && word[0] >= '0' && word[0] <= '9' }

var constants = map[string]Value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

var (
	wholeNumeral = regexp.MustCompile(`^(?:0[bBoOxX].*|[\d_]+)$`)
	leadingZero  = regexp.MustCompile(`^0[0_]*[1-9]`)
)

func numeral(word string) Value {
	if !wholeNumeral.MatchString(word) {
		f, _ := parseFloat(word)
		return f
	}
	n, err := strconv.ParseInt(word, 0, 0)
	if err != nil || leadingZero.MatchString(word) {
		unsupported("the number %.40s", word)
	}
	return int(n)
}

var escapeSequence = regexp.MustCompile(`(?s)\\(?:[0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

// unquote reads a string as Python's codec unicode-escape does.
func unquote(word string) string {
	return escapeSequence.ReplaceAllStringFunc(word[1:len(word)-1], func(escape string) string {
		digits, base := escape[2:], 16
		switch c := escape[1]; c {
		case '\n':
			return ""
		case 'a', 'b', 'f', 'n', 'r', 't', 'v', '\\', '\'', '"':
			char, _, _, _ := strconv.UnquoteChar(escape, c)
			return string(char)
		case '0', '1', '2', '3', '4', '5', '6', '7':
			digits, base = escape[1:], 8
		case 'x', 'u', 'U', 'N':
		default:
			if c < utf8.RuneSelf {
				return escape
			}
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil || !utf8.ValidRune(rune(code)) {
			unsupported("the escape %s", escape)
		}
		return string(rune(code))
	})
}
