package sink

import (
	"encoding/json"
	"math"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/speech"
)

// Segment is an item of a column of [Segments]. Its times are in seconds.
type Segment struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
	Text  string  `json:"text"`
}

var subtitleFormats = map[string]func([]speech.Phrase) []byte{"srt": speech.SRT, "vtt": speech.VTT}

// IsSubtitles reports whether a format holds only the segments of one recording.
func IsSubtitles(format string) bool { return subtitleFormats[format] != nil }

type subtitles struct{ lines }

func (s subtitles) encode(r *Result) error {
	var segments []Segment
	for _, c := range r.Columns {
		if c.Kind == Segments && len(c.Texts) > 0 {
			if err := json.Unmarshal([]byte(c.Texts[0]), &segments); err != nil {
				return errors.WithStack(err)
			}
		}
	}
	at := func(seconds float64) time.Duration { return time.Duration(math.Round(1000*seconds)) * time.Millisecond }
	cues := make([]speech.Phrase, len(segments))
	for i, segment := range segments {
		cues[i] = speech.Phrase{Start: at(segment.Start), End: at(segment.End), Text: segment.Text}
	}
	r.encoded = subtitleFormats[s.Format](cues)
	return nil
}
