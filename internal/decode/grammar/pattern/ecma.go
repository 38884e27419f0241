package pattern

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// The insides of classes, in Go's syntax. ECMA-262's \s has Unicode's spaces, and Go's does not.
const (
	everything = `\x00-\x{10FFFF}`
	spaces     = `\t-\r \xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}`
	notSpaces  = `\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
		`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`
)

var (
	aheadSyntax    = regexp.MustCompile(`^\?([=!])`)
	groupSyntax    = regexp.MustCompile(`^\?(?::|P?<[\pL_$][\pL\d_$]*>)`)
	countSyntax    = regexp.MustCompile(`^0*(\d+)(?:(,)(?:0*(\d+))?)?\}`)
	openCount      = regexp.MustCompile(`^,\d+\}`)
	propertySyntax = regexp.MustCompile(`^\{(?:(?:Script|sc|General_Category|gc)=)?(\w+)\}`)
	pairSyntax     = regexp.MustCompile(`^u((?i:d[89ab][[:xdigit:]]{2}))\\u((?i:d[c-f][[:xdigit:]]{2}))`)
	codeSyntax     = regexp.MustCompile(`^(?:x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|u\{([[:xdigit:]]{1,6})\})`)
	controlSyntax  = regexp.MustCompile(`^c([A-Za-z])`)
	nullSyntax     = regexp.MustCompile(`^0(?:\D|$)`)
)

// translator rewrites an expression from ECMA-262's syntax to Go's.
type translator struct {
	rest string
	out  strings.Builder

	depth      int // of groups
	inAhead    bool
	lookaheads []lookahead
}

// translate leaves an empty capture in the place of each lookahead, and makes no other captures.
func translate(expression string) (string, []lookahead, error) {
	t := &translator{rest: expression}
	err := t.terms()
	return t.out.String(), t.lookaheads, err
}

// terms translates up to the end of the expression, or of the lookahead that it is in.
func (t *translator) terms() error {
	for t.rest != "" {
		if t.inAhead && t.depth == 0 && t.rest[0] == ')' {
			t.take()
			return nil
		}
		if err := t.term(); err != nil {
			return err
		}
	}
	if t.inAhead {
		return errors.New("missing closing )")
	}
	return nil
}

func (t *translator) take() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

// match takes what some syntax matches, and returns its groups.
func (t *translator) match(syntax *regexp.Regexp) []string {
	groups := syntax.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

func (t *translator) term() error {
	switch r := t.take(); r {
	case '.':
		t.out.WriteString(`[^\n\r\x{2028}\x{2029}]`)
	case '^':
		t.out.WriteString(`\A`)
	case '$':
		t.out.WriteString(`\z`)
	case '*', '+', '?', '|':
		t.out.WriteRune(r)
	case ')':
		t.depth--
		t.out.WriteRune(r)
	case '(':
		return t.group()
	case '{':
		return t.count()
	case '[':
		return t.class()
	case '\\':
		item, err := t.escape()
		t.out.WriteString("[" + item.text + "]")
		return err
	default:
		t.out.WriteString(character(r).text)
	}
	return nil
}

// group reads what follows an opening parenthesis.
func (t *translator) group() error {
	if aheadSyntax.MatchString(t.rest) && !t.inAhead {
		sign := t.match(aheadSyntax)[1]
		inside := &translator{rest: t.rest, inAhead: true}
		err := inside.terms()
		t.rest = inside.rest
		t.lookaheads = append(t.lookaheads, lookahead{expression: inside.out.String(), wanted: sign == "="})
		t.out.WriteString("()")
		return err
	}
	t.match(groupSyntax)
	if strings.HasPrefix(t.rest, "?") {
		return errors.New("flags, lookbehind and lookahead within lookahead are not supported; write it without them")
	}
	t.depth++
	t.out.WriteString("(?:")
	return nil
}

func (t *translator) count() error {
	if openCount.MatchString(t.rest) {
		return errors.New("{,n} is a count in some languages and plain text in others; write {0,n}")
	}
	groups := t.match(countSyntax)
	if groups == nil {
		t.out.WriteString(`\{`)
		return nil
	}
	t.out.WriteString("{" + strings.Join(groups[1:], "") + "}")
	return nil
}

func (t *translator) class() error {
	var negated bool
	t.rest, negated = strings.CutPrefix(t.rest, "^")
	var inside strings.Builder
	for !strings.HasPrefix(t.rest, "]") {
		from, err := t.item()
		if err != nil {
			return err
		}
		inside.WriteString(from.text)
		if !strings.HasPrefix(t.rest, "-") || strings.HasPrefix(t.rest, "-]") {
			continue
		}
		t.take()
		to, err := t.item()
		if err != nil {
			return err
		}
		if from.isSet || to.isSet {
			inside.WriteString(`\`) // [\w-.] has a plain hyphen
		}
		inside.WriteString("-" + to.text)
	}
	t.take()
	if inside.Len() == 0 {
		inside.WriteString(everything)
		negated = !negated
	}
	t.out.WriteString("[")
	if negated {
		t.out.WriteString("^")
	}
	t.out.WriteString(inside.String() + "]")
	return nil
}

// An item is a character or a set of them, as Go writes it inside a class.
type item struct {
	text  string
	isSet bool
}

func character(r rune) item { return item{text: fmt.Sprintf(`\x{%X}`, r)} }

func (t *translator) item() (item, error) {
	switch {
	case t.rest == "":
		return item{}, errors.New("missing closing ]")
	case strings.HasPrefix(t.rest, "[:"):
		return item{}, errors.New(`classes such as [:alpha:] are not ECMA-262's; list the characters, and write a plain [ as \[`)
	case strings.HasPrefix(t.rest, `\b`):
		t.rest = t.rest[2:]
		return character('\b'), nil
	}
	if r := t.take(); r != '\\' {
		return character(r), nil
	}
	return t.escape()
}

// escape reads what follows a backslash.
func (t *translator) escape() (item, error) {
	if t.rest == "" {
		return item{}, errors.New("it ends with a backslash")
	}
	r, coded := t.code()
	if coded {
		return character(r), nil
	}
	r = t.take()
	switch r {
	case 'f', 'n', 'r', 't', 'v':
		return item{text: `\` + string(r)}, nil
	case 'd', 'D', 'w', 'W':
		return item{`\` + string(r), true}, nil
	case 's':
		return item{spaces, true}, nil
	case 'S':
		return item{notSpaces, true}, nil
	case 'p', 'P':
		name := t.match(propertySyntax)
		if name != nil {
			return item{`\` + string(r) + "{" + name[1] + "}", true}, nil
		}
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return item{}, errors.Errorf(`\%c is not supported; write it without word boundaries, back references and escapes that ECMA-262 lacks`, r)
	}
	return character(r), nil
}

// code reads an escape that gives a character by its number.
func (t *translator) code() (rune, bool) {
	hex := func(digits string) rune {
		n, _ := strconv.ParseInt(digits, 16, 32) // the syntax has checked them
		return rune(n)
	}
	switch {
	case pairSyntax.MatchString(t.rest):
		groups := t.match(pairSyntax)
		return utf16.DecodeRune(hex(groups[1]), hex(groups[2])), true
	case codeSyntax.MatchString(t.rest):
		return hex(strings.Join(t.match(codeSyntax)[1:], "")), true
	case controlSyntax.MatchString(t.rest):
		return rune(t.match(controlSyntax)[1][0] % 32), true
	case nullSyntax.MatchString(t.rest):
		t.take()
		return 0, true
	}
	return 0, false
}
