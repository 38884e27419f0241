// Package audio reads sound files: WAV, FLAC, MP3, Ogg Vorbis and Ogg Opus.
//
// It gives the samples that Python's librosa.load(path, sr=None) gives. It does not start the
// engine, but needs cgo and the sound libraries that `ndtorch setup` installs. Any number of
// goroutines may call it at once.
package audio

import (
	"io"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/soundfile"
)

// Clip is a recording with one channel.
type Clip struct {
	Samples []float32 // Full scale is -1 to 1.
	Rate    int       // Samples in a second.
}

// Open is [Decode] for a file. Its contents say what kind it is, whatever its name.
func Open(path string) (Clip, error) {
	clip, err := clipOf(soundfile.Open(path))
	return clip, errors.Wrapf(err, "audio: open %q", path)
}

// Decode reads a recording at its own rate, and averages its channels.
//
// A file that is cut short or damaged is an error, as is one of more than 2^30 samples, which is
// six hours at 48 kHz. The error for another kind of file gives the ffmpeg command that converts it.
func Decode(r io.Reader) (Clip, error) {
	if r == nil {
		return Clip{}, errors.New("audio: decode: the reader is nil")
	}
	clip, err := clipOf(soundfile.Decode(r))
	return clip, errors.Wrap(err, "audio: decode")
}

func clipOf(sound soundfile.Sound, err error) (Clip, error) {
	if err != nil {
		return Clip{}, err
	}
	defer func() { _ = sound.Close() }()
	samples, err := soundfile.ReadAll(sound)
	if err != nil {
		return Clip{}, err
	}
	return Clip{Samples: samples, Rate: sound.Rate()}, nil
}
