package speech

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

var (
	vttEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// SubRip has no escapes, yet players read these as the start of a tag or of times.
	srtMarkup = regexp.MustCompile(`(<)([/\pL])|(\{)(\\)|(--)(>)`)
)

// VTT returns a WebVTT file with a cue for each segment.
func VTT(segments []Phrase) []byte {
	file := []byte("WEBVTT\n\n")
	for _, s := range segments {
		file = fmt.Appendf(file, "%s --> %s\n%s\n\n", clock(s.Start, '.'), clock(s.End, '.'), vttEscapes.Replace(oneLine(s.Text)))
	}
	return file
}

// SRT returns a SubRip file with a cue for each segment. A word joiner, which does not show, breaks up what looks like markup.
func SRT(segments []Phrase) (file []byte) {
	for i, s := range segments {
		text := srtMarkup.ReplaceAllString(oneLine(s.Text), "$1$3$5\u2060$2$4$6")
		file = fmt.Appendf(file, "%d\n%s --> %s\n%s\n\n", i+1, clock(s.Start, ','), clock(s.End, ','), text)
	}
	return file
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func clock(t time.Duration, mark rune) string {
	ms := t.Milliseconds()
	return fmt.Sprintf("%02d:%02d:%02d%c%03d", ms/3600000, ms/60000%60, ms/1000%60, mark, ms%1000)
}
