package reference

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

// SpeechRate is that of the sounds here, and of the checkpoints.
const SpeechRate = 16000

// Heard is what transformers gave for some sound: the first Samples of a File, or else their [Babble].
type Heard struct {
	File    string
	Samples int
	// These were asked for.
	Language, Task, Hint string

	Text, Spoken string
	// Features has every 97th number of the spectrogram, and Attention that of the aligned heads after the start token. Either may be nil.
	Features, Attention []float32
}

// HeardIn reads a folder's heard.json.
func HeardIn(t testing.TB, dir string) (cases []Heard) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "heard.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &cases))
	require.NotEmpty(t, cases)
	return cases
}

// Babble returns the sound that scripts/fixtures/speech.py makes for a length.
func Babble(length int) []float32 {
	samples := make([]float32, length)
	for i := range samples {
		t := float64(i) / SpeechRate
		pitch, voice := 2*math.Pi*float64(140+length%97)*(t+0.05*math.Sin(9*t)), 0.0
		for k := 1.0; k < 6; k++ {
			voice += math.Sin(k*k*pitch) / k
		}
		noise := float64(i*i%1009*31%1009)/1009 - 0.5
		samples[i] = float32(0.2*voice*math.Pow(math.Sin(7*t+1), 2) + 0.02*noise + 0.01)
	}
	return samples
}

// WAV returns a file of 32-bit floats at that rate.
func WAV(samples []float32) []byte {
	const floats, oneChannel = 3, 1 << 16
	size := uint32(4 * len(samples))
	file := append(binary.LittleEndian.AppendUint32([]byte("RIFF"), 36+size), "WAVEfmt "...)
	file, _ = binary.Append(file, binary.LittleEndian, []uint32{16, floats | oneChannel, SpeechRate, 4 * SpeechRate, 4 | 32<<16})
	file, _ = binary.Append(binary.LittleEndian.AppendUint32(append(file, "data"...), size), binary.LittleEndian, samples)
	return file
}

// WordErrorRate returns the fewest words to change, add or drop in a text to get the wanted one, for each word of that. It disregards
// case and punctuation.
func WordErrorRate(want, got string) float64 {
	words := func(text string) []string {
		text = strings.ToLower(strings.ReplaceAll(text, "'", ""))
		return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	wanted := words(want)
	row := make([]int, len(wanted)+1)
	for j := range row {
		row[j] = j
	}
	for i, word := range words(got) {
		diagonal := row[0]
		row[0] = i + 1
		for j, other := range wanted {
			if word != other {
				diagonal++
			}
			row[j+1], diagonal = min(diagonal, row[j]+1, row[j+1]+1), row[j+1]
		}
	}
	return float64(row[len(wanted)]) / float64(len(wanted))
}
