package speech

import (
	"io"
	"math"
	"slices"
	"time"

	"github.com/pkg/errors"
)

// Sound is one channel of samples, which is read once.
type Sound interface {
	Rate() int
	// Read fills the slice, unless the sound ends. After that it returns [io.EOF].
	Read([]float32) (int, error)
}

// Window is a part of a recording that a network hears at once.
type Window struct {
	Samples []float32
	Rate    int
	// Whole says that it is all of the recording.
	Whole bool

	first  int64 // the place of its first sample
	levels levels
}

// sharedFrames is how far two windows overlap where there is no pause between them.
const sharedFrames = 5 * framesPerSecond

// Length returns the time that so many samples take.
func Length(samples int64, rate int) time.Duration {
	return time.Duration(samples/int64(rate))*time.Second + time.Duration(samples%int64(rate))*time.Second/time.Duration(rate)
}

func (w Window) start() time.Duration { return Length(w.first, w.Rate) }

func (w Window) end() time.Duration { return w.timeOf(len(w.Samples)) }

func (w Window) timeOf(sample int) time.Duration {
	return Length(w.first+int64(min(sample, len(w.Samples))), w.Rate)
}

// onset returns the time of a sample or, if that lies in a pause, of the sound soon after. A network's attention may run ahead of it.
func (w Window) onset(sample int) time.Duration {
	perFrame := w.Rate / framesPerSecond
	for ahead := 0; ahead < stretch; ahead += syllable / 2 {
		if frame := sample/perFrame + ahead; !w.levels.between(frame, frame+2*syllable).silent() {
			return w.timeOf(sample + ahead*perFrame)
		}
	}
	return w.timeOf(sample)
}

func (w Window) frameAt(t time.Duration) int {
	return int((t - w.start()) * framesPerSecond / time.Second)
}

// part shares the samples between two frames.
func (w Window) part(from, to int) Window {
	from, to = min(max(from, 0), len(w.levels)), min(max(to, 0), len(w.levels))
	sample := func(frame int) int { return min(frame*(w.Rate/framesPerSecond), len(w.Samples)) }
	return Window{Samples: w.Samples[sample(from):sample(to)], Rate: w.Rate, first: w.first + int64(sample(from)), levels: w.levels[from:to]}
}

// amplified is at least as loud as ordinary speech.
func (w Window) amplified() Window {
	const ordinary = 0.01 // the power of its loudest syllable
	if peak, _ := w.levels.spread(); peak < ordinary {
		gain := float32(math.Sqrt(ordinary / max(peak, inaudible)))
		w.Samples = slices.Clone(w.Samples)
		for i := range w.Samples {
			w.Samples[i] *= gain
		}
	}
	return w
}

// halves cuts the window in two, as a recording is cut.
func (w Window) halves() [2]Window {
	n := len(w.levels)
	end, next := w.levels.cut(n/3, 2*n/3, min(sharedFrames, n/3))
	return [2]Window{w.part(0, end), w.part(next, n)}
}

// cutter cuts a sound into windows. It holds little more than one of them.
type cutter struct {
	sound   Sound
	longest int // frames
	ahead   Window
	ended   bool
}

func newCutter(sound Sound, longest time.Duration) *cutter {
	return &cutter{sound: sound, longest: int(longest * framesPerSecond / time.Second), ahead: Window{Rate: sound.Rate()}}
}

func (c *cutter) done() bool { return c.ended && len(c.ahead.levels) == 0 }

// next returns a window, which may be silent or empty.
func (c *cutter) next() (Window, error) {
	if err := c.fill(); err != nil {
		return Window{}, err
	}
	all := c.ahead.levels
	end, next := len(all), len(all)
	switch silence := all.leadingSilence(); {
	case c.ahead.first == 0 && len(all) <= c.longest:
		w := c.take(end, next)
		w.Whole = true
		return w, nil
	case silence > 0:
		return c.take(0, silence), nil
	case len(all) > c.longest:
		end, next = all.cut(3*c.longest/5, c.longest, min(sharedFrames, c.longest/3))
	}
	return c.take(end-all[:end].trailingSilence(), next), nil
}

// take returns the sound up to one frame, and goes on from another.
func (c *cutter) take(end, next int) Window {
	w := c.ahead.part(0, end)
	c.ahead = c.ahead.part(next, len(c.ahead.levels))
	return w
}

// fill reads a stretch past the longest window, to see whether that could end in a pause. It leaves earlier windows their memory.
func (c *cutter) fill() error {
	if c.ended {
		return nil
	}
	w := &c.ahead
	samples := make([]float32, (c.longest+stretch)*(w.Rate/framesPerSecond))
	kept := copy(samples, w.Samples)
	n, err := c.sound.Read(samples[kept:])
	if err == nil && kept+n < len(samples) { // Only the read after the last tells whether the file was whole.
		_, err = c.sound.Read(samples[kept+n:])
	}
	if c.ended = errors.Is(err, io.EOF); err != nil && !c.ended {
		return err
	}
	w.Samples, w.levels = samples[:kept+n], slices.Concat(w.levels, measure(samples[kept:kept+n], w.Rate))
	return nil
}
