package audio_test

import (
	"io"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/file/soundfile"
)

// resample reads a sound at 16 kHz, some samples at a time.
func resample(t *testing.T, sound soundfile.Sound, each int) (samples []float32, err error) {
	_, err = engine.Get()
	require.NoError(t, err)
	sound, err = soundfile.Resample(sound, 16000)
	require.NoError(t, err)
	defer func() { require.NoError(t, sound.Close()) }()
	for block := make([]float32, each); ; {
		n, err := sound.Read(block)
		if errors.Is(err, io.EOF) {
			require.EqualValues(t, sound.Len(), len(samples))
			return samples, nil
		} else if err != nil {
			return nil, err
		}
		samples = append(samples, block[:n]...)
	}
}

func TestResamplingGivesPythonsSamples(t *testing.T) {
	for name, want := range expected(t) {
		t.Run(name, func(t *testing.T) {
			sound, err := soundfile.Open(filepath.Join("testdata", name))
			require.NoError(t, err)
			samples, err := resample(t, sound, 1000)
			require.NoError(t, err)
			// libsoxr's high quality is 20 bits.
			want.Resampled.assert(t, audio.Clip{Samples: samples, Rate: 16000}, tolerance(name)+0x1p-20)
		})
	}
}

func TestAToneIsResampledAlikeInBlocksOfAnySize(t *testing.T) {
	tone := func(i, rate int) float64 { return math.Sin(2 * math.Pi * 440 * float64(i) / float64(rate)) }
	for _, rate := range []int{8000, 44100, 47999} {
		samples := make([]float32, 5*rate)
		for i := range samples {
			samples[i] = float32(tone(i, rate))
		}
		var first []float32
		for _, each := range []int{1 << 20, 4096, 7} {
			sound, err := soundfile.Of(samples, rate)
			require.NoError(t, err)
			got, err := resample(t, sound, each)
			require.NoError(t, err)
			if first == nil {
				first = got
			}
			assert.True(t, slices.Equal(first, got), "%d Hz in blocks of %d", rate, each)
		}
		for i := 1000; i < 79000; i += 101 {
			require.InDelta(t, tone(i, 16000), first[i], 1e-3) // The filter may stray by 0.01 dB.
		}
	}
}

func TestSamplesInMemoryAreChecked(t *testing.T) {
	_, err := soundfile.Of(nil, 0)
	assert.ErrorContains(t, err, "its rate is 0")

	sound, err := soundfile.Of(nil, 8000)
	require.NoError(t, err)
	none, err := resample(t, sound, 10)
	require.NoError(t, err)
	assert.Empty(t, none)

	sound, err = soundfile.Of([]float32{0, float32(math.NaN())}, 8000)
	require.NoError(t, err)
	_, err = resample(t, sound, 10)
	assert.ErrorContains(t, err, "is NaN")
}
