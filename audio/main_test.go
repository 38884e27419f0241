package audio_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// An excerpt is some of Python's samples, from scripts/fixtures/sounds.py.
type excerpt struct {
	Rate, Length, Step int
	Backwards          []float32
}

func expected(t testing.TB) (all map[string]struct{ Own, Resampled excerpt }) {
	require.NoError(t, json.Unmarshal(fixture(t, "expected.json"), &all))
	require.NotEmpty(t, all)
	return all
}

func (e excerpt) assert(t *testing.T, got audio.Clip, tolerance float64) {
	t.Helper()
	require.Equal(t, e.Rate, got.Rate)
	require.Equal(t, e.Length, len(got.Samples))
	for i, want := range e.Backwards {
		at := e.Length - 1 - i*e.Step
		assert.InDelta(t, want, got.Samples[at], tolerance, "sample %d", at)
	}
}

// tolerance is a few roundings of float32 for exact formats, and for lossy ones a step of 16 bits,
// within which their decoders may differ between builds and CPUs.
func tolerance(name string) float64 {
	if extension := filepath.Ext(name); extension == ".wav" || extension == ".flac" {
		return 0x1p-22
	}
	return 0x1p-15
}

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func decode(data []byte) (audio.Clip, error) { return audio.Decode(bytes.NewReader(data)) }

func mustDecode(t testing.TB, data []byte) audio.Clip {
	t.Helper()
	clip, err := decode(data)
	require.NoError(t, err)
	return clip
}

// patched returns a copy of data with text at the place.
func patched(data []byte, at int, text string) []byte {
	data = bytes.Clone(data)
	copy(data[at:], text)
	return data
}

// withoutXing drops an MP3's first frame.
func withoutXing(mp3 []byte) []byte { return mp3[4+bytes.Index(mp3[4:], mp3[:2]):] }

// withoutLength gives a FLAC file as an encoder writes it to a pipe.
func withoutLength(flac []byte) []byte { return patched(flac, 22, "\x00\x00\x00\x00") }
