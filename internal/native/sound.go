package native

import (
	"io"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// SoundLayout describes the samples that SoundDecoder.Read gives.
type SoundLayout struct {
	Frames         int64 // -1 if the file does not say
	Rate, Channels int
}

var (
	soundLibrary    = addonLibrary{addon: home.Sound, name: "sound"}
	resampleLibrary = addonLibrary{addon: home.Sound, name: "resample"}
)

// OpenSound starts to decode a file, which is frames of MPEG audio if mpeg is set. It loads no libtorch.
func OpenSound(file *io.SectionReader, mpeg bool) (*SoundDecoder, error) {
	table, err := soundLibrary.open()
	if err != nil {
		return nil, errors.Wrap(err, "a sound file needs the runtime's sound libraries")
	}
	return openSound(table, file, mpeg)
}

// NewResampler needs the engine to have started; cgo/sound/sound.h says why.
func NewResampler(from, to int) (*Resampler, error) {
	if startedHome.Load() == "" {
		return nil, errors.New("resampling needs the engine to have started")
	}
	table, err := resampleLibrary.open()
	if err != nil {
		return nil, errors.Wrapf(err, "resampling from %d Hz to %d Hz needs the runtime's sound libraries", from, to)
	}
	return newResampler(table, from, to)
}

// CheckSound loads the sound libraries, once the engine has started.
func CheckSound() error {
	_, err := soundLibrary.open()
	if err == nil {
		_, err = resampleLibrary.open()
	}
	return err
}
