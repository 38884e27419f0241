package pipeline

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// strength is how well a place in a text suits a cut.
type strength int

const (
	inCharacter strength = iota // as between a letter and its accent
	inWord
	afterWord
	afterClause
	afterLine // or after a full stop that may end an abbreviation
	afterSentence
	afterParagraph
)

// lastBreak returns the last of the strongest places after least and up to most, or least if there is none. Up to
// early, a paragraph counts only as a sentence, so that a heading stays with what follows.
func lastBreak(text string, least, early, most int) int {
	if most == len(text) {
		return most
	}
	at, best := least, inCharacter
	var before lead
	for i, r := range text {
		if i > most {
			break
		}
		s := before.strengthAt(r)
		if i <= early {
			s = min(s, afterSentence)
		}
		if i > least && s >= best {
			at, best = i, s
		}
		before.add(r)
	}
	return at
}

// lead is what comes before a place.
type lead struct {
	last        rune
	spaced      bool // The last character is a space,
	lines       int  // and its run has so many ends of lines.
	stop        rune // the punctuation before any spaces and closing quotes, or 0
	letters     int  // of the last word
	capitalized bool
}

func (l *lead) add(r rune) {
	switch {
	case isBreakingSpace(r):
		if r == '\u2029' || r == '\f' {
			l.lines += 2
		} else if strings.ContainsRune("\r\u0085\u2028", r) || r == '\n' && l.last != '\r' {
			l.lines++
		}
		l.last, l.spaced = r, true
		return
	case unicode.IsLetter(r) || unicode.IsNumber(r):
		if !unicode.IsLetter(l.last) && !unicode.IsNumber(l.last) {
			l.letters, l.capitalized = 0, unicode.IsUpper(r)
		}
		l.letters, l.stop = l.letters+1, 0
	case endsSentence(r) || unicode.Is(unicode.Terminal_Punctuation, r):
		l.stop = r
	case l.spaced || !closes(r):
		l.stop = 0
	}
	l.last, l.spaced, l.lines = r, false, 0
}

// strengthAt is that of the place before a character. Spaces stay with what they follow.
func (l *lead) strengthAt(next rune) strength {
	// Outside ASCII, as in Chinese, punctuation needs no space after it.
	stopped := l.stop != 0 && (l.spaced || l.stop >= utf8.RuneSelf && !closes(next) && !unicode.Is(unicode.Terminal_Punctuation, next))
	abbreviated := l.stop == '.' && (unicode.IsLower(next) || l.capitalized && l.letters <= len("Mrs") || l.letters == 1)
	switch {
	case joins(next) || l.last == zeroWidthJoiner || l.last == '\r' && next == '\n':
		return inCharacter
	case isBreakingSpace(next):
		return afterWord
	case l.lines > 1:
		return afterParagraph
	case stopped && endsSentence(l.stop) && !abbreviated:
		return afterSentence
	case stopped && endsSentence(l.stop), l.lines > 0:
		return afterLine
	case stopped:
		return afterClause
	case l.spaced:
		return afterWord
	}
	return inWord
}

const zeroWidthSpace, zeroWidthJoiner = '\u200b', '\u200d'

func isBreakingSpace(r rune) bool {
	return unicode.IsSpace(r) && r != '\u00a0' && r != '\u202f' || r == zeroWidthSpace
}

func endsSentence(r rune) bool {
	return unicode.Is(unicode.Sentence_Terminal, r) || r == '…' || r == '།'
}

func closes(r rune) bool { return r == '"' || r == '\'' || unicode.In(r, unicode.Pe, unicode.Pf) }

// joins reports whether a character is drawn as a part of the one before: a mark, a joiner or the tone of an emoji's skin.
func joins(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsMark(r) || r == zeroWidthJoiner || '\U0001f3fb' <= r && r <= '\U0001f3ff')
}
