//go:build models

package pipeline_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// recorded returns one of the sounds of scripts/export/recordings.py, and any text that it has.
func recorded(t *testing.T, name string) (samples []float32, said string) {
	path := filepath.Join(testenv.Models(t, "export/recordings"), name)
	text, _ := os.ReadFile(path + ".txt")
	return must(audio.Open(path + ".wav")).Samples, strings.ReplaceAll(string(text), "mister", "mr")
}

func hearRealSpeechAsPython(t *testing.T, name string) {
	t.Setenv("RECORDINGS", testenv.Models(t, "export/recordings"))
	transcriber := open(t, pipeline.LoadTranscriber, must(hub.Fetch(t.Context(), name)))
	for _, want := range reference.HeardIn(t, testenv.Models(t, "export/speech", strings.Split(name, "/")...)) {
		samples, _ := recorded(t, want.File)
		hearAsPython(t, transcriber, want, samples[:want.Samples])
	}
}

func TestWhisperTinyHearsRealSpeechAsPythonDoes(t *testing.T) {
	hearRealSpeechAsPython(t, "openai/whisper-tiny")
}

// A reading is fifteen sentences, which take over a minute.
type reading struct {
	samples []float32
	said    string
	starts  []time.Duration
}

func readAloud(t *testing.T, pause time.Duration, gain func(sentence int) float32, underneath func(seconds float64) float64) (r reading) {
	for i, sentence := range []int{2, 4, 3, 0, 1, 4, 1, 2, 0, 3, 0, 2, 3, 4, 1} {
		samples, said := recorded(t, "austen"+strconv.Itoa(sentence))
		r.said, r.starts = r.said+said, append(r.starts, time.Duration(len(r.samples))*time.Second/reference.SpeechRate)
		for _, x := range samples {
			r.samples = append(r.samples, gain(i)*x)
		}
		r.samples = append(r.samples, make([]float32, pause*reference.SpeechRate/time.Second)...)
	}
	for i := range r.samples {
		r.samples[i] += float32(underneath(float64(i) / reference.SpeechRate))
	}
	return r
}

func TestALongRecordingLosesNoSentence(t *testing.T) {
	transcriber := open(t, pipeline.LoadTranscriber, must(hub.Fetch(t.Context(), "openai/whisper-base")), pipeline.WithPrecision(model.Int8))
	random := rand.New(rand.NewPCG(1, 2))
	even, nothing := func(int) float32 { return 1 }, func(float64) float64 { return 0 }
	hiss := func(float64) float64 { return 0.002 * random.NormFloat64() }
	notes := func(s float64) float64 {
		return 0.03*math.Sin(2*math.Pi*220*math.Exp2(float64(int(s/0.4)*7%12)/12)*s)*math.Exp(-2*math.Mod(s, 0.4)) + 0.015*math.Sin(2*math.Pi*330*s)
	}
	for name, r := range map[string]reading{
		"long pauses":        readAloud(t, 4*time.Second, even, hiss),
		"music and no pause": readAloud(t, 0, even, notes),
		"a quiet speaker":    readAloud(t, time.Second/2, func(i int) float32 { return []float32{1, 0.02, 1}[i%3] }, nothing),
	} {
		// The shortest sentence is 3.8% of the words, and the model mishears about 1.5% of them in the sentences alone.
		got := transcribe(t, transcriber, clipOf(r.samples))
		assert.Less(t, reference.WordErrorRate(r.said, got.Text), 0.038, "%s: %s", name, got.Text)
		assert.Equal(t, "en", got.Language)
		if name != "long pauses" {
			continue
		}
		next := 0
		for _, s := range got.Segments {
			assert.LessOrEqual(t, s.End-s.Start, 7*time.Second)
			if next < len(r.starts) && (s.Start-r.starts[next]).Abs() < 600*time.Millisecond {
				next++
			}
		}
		assert.Equal(t, len(r.starts), next, "each sentence starts a segment: %v", got.Segments)
	}
}
