package soundfile

import (
	"cmp"
	"io"
	"os"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Open returns a file's sound, with its channels averaged. If this machine cannot decode any, the
// error is a [native.NoLibraries]. Some damage is found only by reading.
func Open(path string) (Sound, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	src, err := sourceOf(f)
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	src.name = path
	return decode(src, f)
}

// Decode is [Open] for a reader, which must stay open as long as the sound does.
func Decode(r io.Reader) (Sound, error) {
	src, err := sourceOf(r)
	if err != nil {
		return nil, err
	}
	return decode(src, io.NopCloser(nil))
}

// A decoder gives the samples of a file's parts in turn.
type decoder struct {
	src    *source
	opened io.Closer
	kind   kind
	rate   int
	parts  []part // those not yet begun

	current *native.SoundDecoder
	read    int64     // frames of the current part
	any     bool      // whether any part has had one
	frames  []float32 // for mixing
}

func decode(src *source, opened io.Closer) (Sound, error) {
	d := &decoder{src: src, opened: opened}
	if err := d.start(); err != nil {
		_ = d.close()
		return nil, cmp.Or(src.err, err)
	}
	length := d.current.Frames
	if len(d.parts) > 0 {
		length = -1
	}
	return &stream{producer: d, rate: d.rate, length: length}, nil
}

var errNoSamples = errors.New("it holds no samples")

func (d *decoder) start() (err error) {
	if d.src.Size == 0 {
		return errors.New("it is empty")
	}
	c := newCursor(io.NewSectionReader(d.src, 0, d.src.Size))
	if c.skipTags() && c.left() == 0 {
		return errors.New("it is cut short, or is a tag with no sound")
	}
	d.kind = identify(c.peek(headSize))
	switch {
	case d.kind.name == "":
		return errors.Errorf("this is not a WAV, FLAC, MP3, Ogg Vorbis or Opus file; if it has sound, convert it with %s", conversion(d.src.name))
	case d.kind.walk == nil:
		return errors.Errorf("this is %s, which is not read; convert it with %s", d.kind.name, conversion(d.src.name))
	}
	if d.parts, err = d.kind.walk(c); err != nil || d.src.err != nil {
		return d.explain(err)
	}
	if err := d.begin(); err != nil {
		return err
	}
	if d.current.Frames == 0 && len(d.parts) == 0 {
		return errNoSamples
	}
	return nil
}

// explain says what to do about a file that is at fault.
func (d *decoder) explain(err error) error {
	var options []string
	switch {
	case d.src.err != nil:
		return d.src.err
	case errors.Is(err, errNoSamples):
		return err
	case errors.Is(err, errLongerThanSaid):
		options = []string{"-ignore_length", "1"}
	}
	return errors.Errorf("this %s file cannot be read: %v; to convert what it holds, run %s", d.kind.name, err, conversion(d.src.name, options...))
}

// begin opens the next part.
func (d *decoder) begin() error {
	next, err := native.OpenSound(d.parts[0].bytes, d.parts[0].mpeg)
	if err != nil {
		if !errors.As(err, new(native.NoLibraries)) {
			err = d.explain(errors.Wrap(err, "it is damaged or of an unsupported kind"))
		}
		return err
	}
	if d.current != nil {
		d.current.Close()
	}
	d.current, d.parts, d.read, d.rate = next, d.parts[1:], 0, cmp.Or(d.rate, next.Rate)
	if next.Rate != d.rate {
		return d.explain(errors.Errorf("its rate changes from %d Hz to %d Hz", d.rate, next.Rate))
	}
	return cmp.Or(checkRate(d.rate), checkLength(next.Frames, d.rate))
}

func (d *decoder) produce(samples []float32) (int, error) {
	for {
		n, err := d.readPart(samples)
		switch {
		case err != nil || d.src.err != nil:
			return 0, d.explain(errors.Wrap(err, "it is cut short or damaged"))
		case n > 0:
			d.any = true
			return n, nil
		case len(d.parts) == 0 && !d.any:
			return 0, errNoSamples
		case len(d.parts) == 0:
			return 0, io.EOF
		}
		if err := d.begin(); err != nil {
			return 0, err
		}
	}
}

// readPart gives no samples at the end of the current part.
func (d *decoder) readPart(samples []float32) (n int, err error) {
	claimed, channels := d.current.Frames, d.current.Channels
	if claimed >= 0 {
		samples = samples[:min(int64(len(samples)), claimed-d.read)]
	}
	switch {
	case len(samples) == 0:
		return 0, nil
	case channels == 1:
		n, err = d.current.Read(samples)
	default:
		if d.frames == nil {
			d.frames = make([]float32, blockSize)
		}
		n, err = d.current.Read(d.frames[:min(len(samples)*channels, blockSize)])
		mix(samples[:n], d.frames, channels)
	}
	d.read += int64(n)
	if n == 0 && err == nil && claimed >= 0 {
		return 0, errors.Errorf("it has %d of the %d samples that it claims", d.read, claimed)
	}
	return n, err
}

// mix averages the channels of each frame.
func mix(samples, frames []float32, channels int) {
	for i := range samples {
		sum := float32(0)
		for _, sample := range frames[i*channels:][:channels] {
			sum += sample
		}
		samples[i] = sum / float32(channels)
	}
}

func (d *decoder) close() error {
	if d.current != nil {
		d.current.Close()
	}
	return errors.WithStack(cmp.Or(d.src.Close(), d.opened.Close()))
}
