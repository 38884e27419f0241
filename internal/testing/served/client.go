package served

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/pkg/errors"
	"github.com/valyala/fastjson"
)

// Client sends bodies as they are written.
type Client struct {
	*http.Client
	URL, Key string
}

// Request is a GET if it has no body.
type Request struct{ Path, ContentType, Body string }

// Upload returns a transcription's request. The fields are names and values in turn.
func Upload(sound []byte, fields ...string) Request {
	var body bytes.Buffer // It takes every write.
	form := multipart.NewWriter(&body)
	if sound != nil {
		file, _ := form.CreateFormFile("file", "sound.wav")
		_, _ = file.Write(sound)
	}
	for i := 0; i < len(fields); i += 2 {
		_ = form.WriteField(fields[i], fields[i+1])
	}
	_ = form.Close()
	return Request{"/v1/audio/transcriptions", form.FormDataContentType(), body.String()}
}

// Start returns once the answer's head has come.
func (c Client) Start(ctx context.Context, r Request) (*http.Response, error) {
	method := http.MethodPost
	if r.Body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	request.Header.Set("Content-Type", r.ContentType)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	response, err := c.Do(request)
	return response, errors.WithStack(err)
}

// Answer is a whole one.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Ask returns the whole answer.
func (c Client) Ask(ctx context.Context, r Request) (Answer, error) {
	response, err := c.Start(ctx, r)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(body)}, errors.WithStack(err)
}

// JSON finds a part of a value by its path, such as "choices.0.text". A part that is absent gives zeros.
type JSON struct{ value *fastjson.Value }

func parse(text string) JSON {
	value, _ := fastjson.Parse(text)
	return JSON{value}
}

// At returns a part.
func (j JSON) At(path string) JSON { return JSON{j.value.Get(strings.Split(path, ".")...)} }

// Text returns a string.
func (j JSON) Text(path string) string { return string(j.At(path).value.GetStringBytes()) }

// Int returns a whole number.
func (j JSON) Int(path string) int { return j.At(path).value.GetInt() }

// Float returns a number.
func (j JSON) Float(path string) float32 { return float32(j.At(path).value.GetFloat64()) }

// List returns an array's items.
func (j JSON) List(path string) (items []JSON) {
	for _, item := range j.At(path).value.GetArray() {
		items = append(items, JSON{item})
	}
	return items
}

// Floats returns an array of numbers.
func (j JSON) Floats(path string) (numbers []float32) {
	for _, item := range j.List(path) {
		numbers = append(numbers, float32(item.value.GetFloat64()))
	}
	return numbers
}

// String is "" for a part that is absent.
func (j JSON) String() string {
	if j.value == nil {
		return ""
	}
	return j.value.String()
}

// JSON returns the body.
func (a Answer) JSON() JSON { return parse(a.Body) }

// Events returns the data of a stream's events, without a last [DONE].
func (a Answer) Events() (events []JSON) {
	for line := range strings.Lines(a.Body) {
		if data, ok := strings.CutPrefix(line, "data: "); ok && data != "[DONE]\n" {
			events = append(events, parse(data))
		}
	}
	return events
}

// Joined returns the strings at a path in all the events.
func (a Answer) Joined(path string) (text string) {
	for _, event := range a.Events() {
		text += event.Text(path)
	}
	return text
}
