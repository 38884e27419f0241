package wire

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/speech"
	"github.com/ndtorch/ndtorch/pipeline"
)

// A Transcription is a request to /v1/audio/transcriptions.
type Transcription struct {
	Model, Language, Hint string
	Sound                 []byte

	format string
}

// ParseTranscription reads one from a form.
func ParseTranscription(body []byte, contentType string) (*Transcription, error) {
	sound, others, err := readForm(body, contentType)
	if err != nil {
		return nil, err
	}
	return parse(others, func(f fields) *Transcription {
		if sound == nil {
			f.take("file").required()
		}
		t := &Transcription{
			Sound: sound, Model: f.take("model").text(), Language: f.take("language").text(), Hint: f.take("prompt").text(),
			format: f.take("response_format").word("json", "text", "srt", "vtt", "verbose_json"),
		}
		temperature := f.take("temperature")
		if n, err := strconv.ParseFloat(temperature.text(), 64); temperature.given() && (err != nil || n != 0) {
			temperature.lack("is not implemented by this server; leave it out, or give 0")
		}
		for _, item := range f.take("timestamp_granularities").list(mostItems) {
			item.word("segment")
		}
		f.take("stream").only(`"false"`, `"False"`)
		f.take("chunking_strategy").only(`"auto"`)
		f.skip("user")
		return t
	})
}

// readForm returns the file, and the other fields as JSON. An empty one is left out, and one named "x[]" is an item of the array x.
func readForm(body []byte, contentType string) (file, others []byte, _ error) {
	const mostParts, mostFieldBytes, listed = 64, 64 << 10, "timestamp_granularities"
	kind, params, err := mime.ParseMediaType(contentType)
	if err != nil || kind != "multipart/form-data" {
		return nil, nil, Errorf(http.StatusBadRequest, "invalid_form", `the body must be multipart/form-data, with the sound as its field "file"`)
	}
	form, values := multipart.NewReader(bytes.NewReader(body), params["boundary"]), Object{}
	for range mostParts + 1 {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped one is a form that is cut short.
			others, err := json.Marshal(values)
			return file, others, errors.WithStack(err)
		}
		var data []byte
		if err == nil {
			data, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, nil, Errorf(http.StatusBadRequest, "invalid_form", "the form cannot be read: %.200v", err)
		}
		switch name, isItem := strings.CutSuffix(part.FormName(), "[]"); {
		case name == "file" && file != nil:
			return nil, nil, Invalid(name, "is given twice; send one sound at a time")
		case name == "file":
			file = data
		case len(data) > mostFieldBytes || !utf8.Valid(data):
			return nil, nil, Invalid(clip(name), "must be UTF-8, of at most %d bytes", mostFieldBytes)
		case len(data) == 0:
		case isItem || name == listed:
			items, _ := values[name].([]string)
			values[name] = append(items, string(data))
		default:
			values[name] = string(data)
		}
	}
	return nil, nil, Errorf(http.StatusBadRequest, "invalid_form", "the form has more than %d fields; leave out those that it does not need", mostParts)
}

// Plain is an answer that is not JSON.
type Plain struct {
	ContentType string
	Body        []byte
}

// Answer returns an [Object] or a [Plain].
func (t *Transcription) Answer(heard pipeline.Transcript) any {
	const text = "text/plain; charset=utf-8"
	phrases := each(heard.Segments, func(s pipeline.Segment) speech.Phrase { return speech.Phrase(s) })
	answer := Object{"text": heard.Text, "usage": Object{"type": "duration", "seconds": math.Ceil(heard.Duration.Seconds())}}
	switch t.format {
	case "text":
		return Plain{text, []byte(heard.Text + "\n")}
	case "srt":
		return Plain{text, speech.SRT(phrases)}
	case "vtt":
		return Plain{"text/vtt; charset=utf-8", speech.VTT(phrases)}
	case "verbose_json":
		segments := make([]Object, len(phrases))
		for i, p := range phrases {
			segments[i] = Object{"id": i, "start": p.Start.Seconds(), "end": p.End.Seconds(), "text": p.Text}
		}
		return with(answer, Object{"task": "transcribe", "language": heard.Language, "duration": heard.Duration.Seconds(), "segments": segments})
	}
	return answer
}
