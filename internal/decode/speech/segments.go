package speech

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"
)

// A segment fits the two lines of a subtitle, and the time for which one is shown.
const (
	longestSegment  = 7 * time.Second
	mostCharacters  = 84
	shortestSegment = time.Second // A sentence that is shorter stays with the next, and its end is put off if there is room.
	longestGap      = time.Second
)

// Segments groups the words of a recording of some length into sentences, and cuts those that are long at a comma or a pause.
func Segments(words []Phrase, length time.Duration) (segments []Phrase) {
	first := 0
	for i, word := range words {
		// A network may put several words at one instant, and a segment must have some length.
		if i+1 == len(words) || word.End > words[first].Start && words[i+1].End > words[i+1].Start && endsSegment(words[first:i+1], words[i+1]) {
			segments, first = appendSplit(segments, words[first:i+1]), i+1
		}
	}
	next := length
	for i := len(segments) - 1; i >= 0; i-- {
		s := &segments[i]
		s.End, next = max(s.End, min(s.Start+shortestSegment, next)), s.Start
	}
	return segments
}

func endsSegment(words []Phrase, next Phrase) bool {
	const longestAbbreviation, breath = len("Mrs"), 400 * time.Millisecond
	last := words[len(words)-1]
	gap := next.Start - last.End
	stops := endsIn(last, "?!。？！؟।") || endsIn(last, ".") && (len(last.key()) > longestAbbreviation || gap >= breath)
	return gap >= longestGap || stops && next.Start-words[0].Start >= shortestSegment
}

func endsIn(word Phrase, marks string) bool {
	r, _ := utf8.DecodeLastRuneInString(strings.TrimRight(word.Text, `"'”’»)」`))
	return strings.ContainsRune(marks, r)
}

func appendSplit(segments, words []Phrase) []Phrase {
	whole := Phrase{words[0].Start, words[len(words)-1].End, Text(words)}
	if whole.Text == "" {
		return segments
	} else if whole.End-whole.Start > longestSegment || utf8.RuneCountInString(whole.Text) > mostCharacters {
		if at := likeliestBreak(words); at > 0 {
			return appendSplit(appendSplit(segments, words[:at]), words[at:])
		}
	}
	return append(segments, whole)
}

// likeliestBreak returns the first word of the second part, or 0 if no two parts would both have some length.
func likeliestBreak(words []Phrase) (at int) {
	best := math.Inf(-1)
	for i := max(1, len(words)/5); i < len(words)-len(words)/5; i++ {
		score := (words[i].Start - words[i-1].End).Seconds() - math.Abs(float64(i)/float64(len(words))-0.5)
		if endsIn(words[i-1], ",;:，、；：،") {
			score += 0.5
		}
		if score > best && words[i-1].End > words[0].Start && words[i].Start < words[len(words)-1].End {
			at, best = i, score
		}
	}
	return at
}
