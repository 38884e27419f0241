package pipeline_test

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// The folders whisper* and wav2vec2* come from scripts/fixtures/speech.py. A window of those Whispers is 2 s.

func clipOf(samples ...[]float32) audio.Clip {
	return audio.Clip{Samples: slices.Concat(samples...), Rate: reference.SpeechRate}
}

func babble(seconds float64) audio.Clip {
	return clipOf(reference.Babble(int(seconds * reference.SpeechRate)))
}

func transcribe(t *testing.T, transcriber *pipeline.Transcriber, clip audio.Clip, options ...pipeline.TranscribeOption) pipeline.Transcript {
	t.Helper()
	transcripts, err := transcriber.Transcribe(t.Context(), []audio.Clip{clip}, options...)
	require.NoError(t, err)
	transcript := transcripts[0]
	var end time.Duration
	var texts []string
	for _, s := range transcript.Segments {
		assert.True(t, end <= s.Start && s.Start < s.End && s.End <= transcript.Duration && s.Text != "", "%+v after %v", s, end)
		end, texts = s.End, append(texts, s.Text)
	}
	assert.Equal(t, strings.Join(strings.Fields(transcript.Text), ""), strings.Join(strings.Fields(strings.Join(texts, "")), ""))
	return transcript
}

func hearAsPython(t *testing.T, transcriber *pipeline.Transcriber, want reference.Heard, samples []float32) {
	t.Helper()
	options := []pipeline.TranscribeOption{pipeline.InLanguage(want.Language), pipeline.WithHint(want.Hint)}
	if want.Task == "translate" {
		options = append(options, pipeline.ToEnglish())
	}
	got := transcribe(t, transcriber, clipOf(samples), options...)
	want.Features, want.Attention = nil, nil
	require.NotEmpty(t, want.Text)
	assert.Equal(t, want.Text, got.Text, "%+v", want)
	assert.Equal(t, want.Spoken, got.Language, "%+v", want)
}

func eachSpeechFamily(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range []string{"whisper", "wav2vec2"} {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func TestTranscriberMatchesPython(t *testing.T) {
	paths := must(filepath.Glob(fixture("*/heard.json")))
	require.Len(t, paths, 5)
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			transcriber := open(t, pipeline.LoadTranscriber, filepath.Dir(path))
			for _, want := range reference.HeardIn(t, filepath.Dir(path)) {
				hearAsPython(t, transcriber, want, reference.Babble(want.Samples))
			}
		})
	}
}

func TestTranscriberMatchesPythonWithAVX2(t *testing.T) {
	if testenv.ChildWithCapability(t, "avx2") {
		want := reference.HeardIn(t, fixture("whisper"))[0]
		hearAsPython(t, open(t, pipeline.LoadTranscriber, fixture("whisper")), want, reference.Babble(want.Samples))
	}
}

func TestATunedWhisperKeepsItsLanguageAndTask(t *testing.T) {
	cases := reference.HeardIn(t, fixture("whisper"))
	want := cases[len(cases)-1]
	dir := edited(t, "whisper", "generation_config.json", map[string]any{"language": "german", "task": want.Task})
	want.Language, want.Task = "", ""
	hearAsPython(t, open(t, pipeline.LoadTranscriber, dir), want, reference.Babble(want.Samples))
}

func TestATranscriptDoesNotDependOnItsCompanyOrItsRoute(t *testing.T) {
	eachSpeechFamily(t, func(t *testing.T, name string) {
		for _, precision := range []model.Precision{model.AsExported, model.Int8} {
			transcriber := open(t, pipeline.LoadTranscriber, fixture(name), pipeline.WithPrecision(precision))
			clips := []audio.Clip{babble(0.5), babble(33), babble(1.7), {Rate: 8000}, {Samples: reference.Babble(50000), Rate: 44100}}
			var alone []pipeline.Transcript
			for _, clip := range clips {
				alone = append(alone, transcribe(t, transcriber, clip))
			}
			assert.Greater(t, alone[1].Segments[len(alone[1].Segments)-1].End, 31*time.Second)
			var callers sync.WaitGroup
			for range 2 {
				callers.Go(func() { assert.Equal(t, alone, must(transcriber.Transcribe(t.Context(), clips))) })
			}
			file, path := reference.WAV(clips[1].Samples), filepath.Join(t.TempDir(), "long.wav")
			require.NoError(t, os.WriteFile(path, file, 0o644))
			assert.Equal(t, alone[1], must(transcriber.TranscribeFile(t.Context(), path)))
			assert.Equal(t, alone[1], must(transcriber.TranscribeReader(t.Context(), bytes.NewReader(file))))
			callers.Wait()
		}
	})
}

func TestSilenceGivesNoText(t *testing.T) {
	eachSpeechFamily(t, func(t *testing.T, name string) {
		transcriber := open(t, pipeline.LoadTranscriber, fixture(name))
		for _, seconds := range []int{0, 1, 100} {
			got := transcribe(t, transcriber, clipOf(make([]float32, seconds*reference.SpeechRate)))
			assert.Equal(t, pipeline.Transcript{Duration: time.Duration(seconds) * time.Second}, got)
		}
		assert.Zero(t, transcriber.Stats())
		transcribe(t, transcriber, clipOf([]float32{0.5, -0.5, 0.5})) // It is shorter than a frame.
	})
}

func TestProgressRisesToTheTotal(t *testing.T) {
	var reports []time.Duration
	must(open(t, pipeline.LoadTranscriber, fixture("whisper")).Transcribe(t.Context(), []audio.Clip{babble(9), clipOf(make([]float32, 48000))},
		pipeline.OnProgress(func(done, total time.Duration) {
			assert.Equal(t, 12*time.Second, total)
			reports = append(reports, done)
		})))
	assert.Greater(t, len(reports), 5)
	assert.IsIncreasing(t, reports)
	assert.Equal(t, 12*time.Second, reports[len(reports)-1])
}

func TestACancelledTranscriptionStopsAndCloseFreesAll(t *testing.T) {
	eachSpeechFamily(t, func(t *testing.T, name string) {
		e := must(engine.Get())
		before := e.Stats()
		transcriber := must(pipeline.LoadTranscriber(fixture(name)))
		ctx, cancel := context.WithCancel(t.Context())
		hour := clipOf(slices.Repeat(reference.Babble(reference.SpeechRate), 1200))
		_, err := transcriber.Transcribe(ctx, []audio.Clip{hour}, pipeline.OnProgress(func(_, _ time.Duration) { cancel() }))
		require.ErrorIs(t, err, context.Canceled)
		assert.Less(t, transcriber.Stats().Inputs, int64(14+e.Threads().Workers))

		begun, closed := make(chan struct{}), make(chan error)
		go func() {
			<-begun
			closed <- transcriber.Close()
		}()
		begin := sync.OnceFunc(func() { close(begun) })
		assert.NotEmpty(t, transcribe(t, transcriber, babble(65), pipeline.OnProgress(func(_, _ time.Duration) { begin() })).Text)
		require.NoError(t, <-closed)
		require.NoError(t, transcriber.Close())
		require.ErrorIs(t, errorOf(transcriber.Transcribe(t.Context(), nil)), model.ErrClosed)
		after := e.Stats()
		assert.Equal(t, []int64{before.Models, before.Arrays, before.Managers}, []int64{after.Models, after.Arrays, after.Managers})
	})
}

func TestATranscriberSaysWhatIsWrong(t *testing.T) {
	type set = map[string]any
	before := must(engine.Get()).Stats().Models
	load := func(name, file string, values set) error {
		return errorOf(pipeline.LoadTranscriber(edited(t, name, file, values)))
	}
	try := func(name string, clip audio.Clip, options ...pipeline.TranscribeOption) error {
		transcriber := must(pipeline.LoadTranscriber(fixture(name)))
		defer transcriber.Close()
		return errorOf(transcriber.Transcribe(t.Context(), []audio.Clip{babble(0.1), clip}, options...))
	}
	second := reference.Babble(reference.SpeechRate)
	for want, err := range map[string]error{
		"LoadEmbedder.*reads no sound":      errorOf(pipeline.LoadTranscriber(fixture("bert"))),
		"is for pipeline.LoadTranscriber":   errorOf(pipeline.LoadEmbedder(fixture("whisper"))),
		"options for tokens":                errorOf(pipeline.LoadTranscriber(fixture("whisper"), pipeline.WithMaxTokens(3))),
		"sets add_adapter":                  load("wav2vec2", "config.json", set{"add_adapter": true}),
		"sets tokenizer_class":              load("wav2vec2", "tokenizer_config.json", set{"tokenizer_class": "Wav2Vec2PhonemeCTCTokenizer"}),
		"3000 frames of 80 bands.*200 of 4": load("whisper_english", "processor_config.json", set{"feature_extractor": set{}}),
		"sets dither":                       load("whisper", "processor_config.json", set{"feature_extractor": set{"dither": 0.1}}),
		"not among the network's 28 tokens": load("whisper", "generation_config.json", set{"no_timestamps_token_id": 28}),
		"clip 1.*rate":                      try("whisper", audio.Clip{Samples: second}),
		"clip 1.*NaN":                       try("wav2vec2", clipOf(second, []float32{float32(math.NaN())})),
		"clip 1.*between -1 and 1":          try("whisper", clipOf(second, []float32{1e30})),
		`no language "xx"; it has de, en`:   try("whisper", babble(1), pipeline.InLanguage("xx")),
		"knows only English":                try("whisper_english", babble(1), pipeline.ToEnglish()),
		"CTC takes no language":             try("wav2vec2", babble(1), pipeline.InLanguage("en")),
		"zero-value pipeline":               errorOf(new(pipeline.Transcriber).Transcribe(t.Context(), nil)),
	} {
		if assert.Error(t, err, want) {
			assert.Regexp(t, want, err.Error())
		}
	}
	assert.Equal(t, before, must(engine.Get()).Stats().Models)
}
