package serve_test

import (
	"bytes"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
)

func TestATranscriptionIsTheTranscribers(t *testing.T) {
	r := newRig(t)
	samples := reference.Babble(reference.SpeechRate / 2)
	sound := reference.WAV(samples)
	want := must(r.Speech.TranscribeReader(t.Context(), bytes.NewReader(sound)))
	require.NotEmpty(t, want.Segments)
	in := func(format string) served.Answer {
		return r.send(served.Upload(sound, "model", "speech", "response_format", format, "temperature", "0.0", "timestamp_granularities[]", "segment", "prompt", ""))
	}
	assert.Equal(t, want.Text, r.ok(in("json")).Text("text"))
	assert.Equal(t, want.Text+"\n", in("text").Body)
	assert.Regexp(t, `^1\n00:00:00,\d+ --> `, in("srt").Body)
	assert.True(t, strings.HasPrefix(in("vtt").Body, "WEBVTT\n"))
	verbose := r.ok(in("verbose_json"))
	assert.Equal(t, want.Language, verbose.Text("language"))
	assert.EqualValues(t, 0.5, verbose.Float("duration"))
	assert.Equal(t, float32(want.Segments[0].End.Seconds()), verbose.Float("segments.0.end"))

	hinted := must(r.Speech.TranscribeReader(t.Context(), bytes.NewReader(sound), pipeline.InLanguage("fr"), pipeline.WithHint("Anna")))
	require.NotEqual(t, want.Text, hinted.Text)
	assert.Equal(t, hinted.Text, r.ok(r.send(served.Upload(sound, "language", "fr", "prompt", "Anna"))).Text("text"))

	samples[100] = float32(math.NaN())
	cutShort := served.Upload(sound)
	cutShort.Body = cutShort.Body[:1000]
	for words, request := range map[string]served.Request{
		`"file" is missing`: served.Upload(nil, "model", "speech"), "it is empty": served.Upload([]byte{}), "not a WAV": served.Upload([]byte("http://a.invalid/a.wav")),
		"cut short": served.Upload(sound[:2000]), "finite": served.Upload(reference.WAV(samples)), "no language": served.Upload(sound, "language", "xx"),
		"temperature": served.Upload(sound, "temperature", "0.5"), "word": served.Upload(sound, "timestamp_granularities[]", "word"), "stream": served.Upload(sound, "stream", "true"),
		"include": served.Upload(sound, "include[]", "logprobs"), "multipart": {Path: cutShort.Path, Body: "{}"}, "the form cannot be read": cutShort,
	} {
		r.refused(r.send(request), http.StatusBadRequest, words)
	}
	r.refused(r.with(serve.WithLimits(serve.Limits{Sound: time.Second / 4})).send(served.Upload(sound)), http.StatusBadRequest, "250ms")
	r.refused(r.with(serve.WithLimits(serve.Limits{UploadBytes: 999})).send(served.Upload(sound)), http.StatusRequestEntityTooLarge, "999")
}
