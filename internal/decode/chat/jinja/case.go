package jinja

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func isLower(r rune) bool { return unicode.In(r, unicode.Ll, unicode.Other_Lowercase) }

func isUpper(r rune) bool { return unicode.In(r, unicode.Lu, unicode.Other_Uppercase) }

func isCased(r rune) bool { return isLower(r) || isUpper(r) || unicode.IsTitle(r) }

// isCaseIgnorable is Unicode's property of that name.
func isCaseIgnorable(r rune) bool {
	return unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) ||
		strings.ContainsRune("'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a", r)
}

// allCased reports whether a text has cased letters, all of one class.
func allCased(t Text, class func(rune) bool) bool {
	return strings.ContainsFunc(t.s, class) && !strings.ContainsFunc(t.s, func(r rune) bool { return isCased(r) && !class(r) })
}

func recase(change func(*run, Text) Text) function {
	return func(c call) Value { return change(c.run, asText(c.alone())) }
}

func (r *run) upper(t Text) Text {
	upper := cases.Upper(language.Und)
	return r.changed(t, func(_ int, char rune) string { return upper.String(string(char)) })
}

func (r *run) lower(t Text) Text { return r.titleAt(t, func(int) bool { return false }) }

func (r *run) capitalize(t Text) Text { return r.titleAt(t, func(at int) bool { return at == 0 }) }

func (r *run) title(t Text) Text {
	return r.titleAt(t, func(at int) bool {
		before, _ := utf8.DecodeLastRuneInString(t.s[:at])
		return !isCased(before)
	})
}

// titleAt puts the characters that start a word in title case, and the others in lower case.
func (r *run) titleAt(t Text, starts func(at int) bool) Text {
	title, lower := cases.Title(language.Und), cases.Lower(language.Und)
	return r.changed(t, func(at int, char rune) string {
		switch {
		case starts(at):
			return title.String(string(char))
		case char == 'Σ' && endsWord(t.s[:at], t.s[at+len("Σ"):]):
			return "ς"
		case unicode.ToLower(char) == char:
			return ""
		}
		return lower.String(string(char))
	})
}

func endsWord(before, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, isCaseIgnorable))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(after, isCaseIgnorable))
	return isCased(previous) && !isCased(next)
}

var titleWord = regexp.MustCompile(`[^-({[<\t-\r\x1c-\x1f\x85\pZ]+`)

// titleWords is the filter title, whose words are not those of the method.
func (r *run) titleWords(t Text) Text {
	b := r.builder()
	for {
		at := titleWord.FindStringIndex(t.s)
		if at == nil {
			b.add(t)
			return b.text()
		}
		first, rest := t.cut(at[0], at[1]).first()
		b.add(t.cut(0, at[0]), r.upper(first), r.lower(rest))
		t = t.from(at[1])
	}
}
