package speech

import (
	"math"
	"slices"
)

// Lengths in frames.
const (
	framesPerSecond = 100
	syllable        = framesPerSecond / 10
	// stretch is so long that speech always rises or falls in it.
	stretch = 3 * framesPerSecond / 2
)

// Powers, where a full scale's is 1, and their ratios.
const (
	inaudible = 1e-9 // -90 dB, which is one step of 16 bits
	faint     = 3e-4 // -35 dB
	steady    = 3.2  // 5 dB
	pauseDrop = 100  // 20 dB
)

// levels has the power of each frame of some sound.
type levels []float64

// measure leaves out what is below 150 Hz, which is mostly hum, rumble and a microphone's offset.
func measure(samples []float32, rate int) (l levels) {
	if len(samples) == 0 {
		return nil
	}
	keep := math.Exp(-2 * math.Pi * 150 / float64(rate))
	last, passed := float64(samples[0]), 0.0
	for frame := range slices.Chunk(samples, rate/framesPerSecond) {
		power := 0.0
		for _, sample := range frame {
			passed, last = keep*passed+(float64(sample)-last), float64(sample)
			power += passed * passed
		}
		if power < inaudible*inaudible { // A filter that decays for ever comes to denormal numbers, which are slow.
			passed = 0
		}
		l = append(l, power/float64(len(frame)))
	}
	return l
}

func (l levels) between(from, to int) levels {
	return l[min(max(from, 0), len(l)):min(max(to, 0), len(l))]
}

func (l levels) around(frame, width int) levels { return l.between(frame-width/2, frame+width/2) }

func (l levels) mean() (power float64) {
	for _, level := range l {
		power += level / float64(len(l))
	}
	return power
}

// spread returns the power of the loudest syllable, and that of the background. Both are 0 if nothing is audible.
func (l levels) spread() (peak, floor float64) {
	var audible []float64
	for i := 0; i < len(l); i += syllable / 2 {
		if power := l.between(i-syllable/2, i+syllable/2).mean(); power > inaudible {
			audible = append(audible, power)
		}
	}
	if len(audible) == 0 {
		return 0, 0
	}
	slices.Sort(audible)
	return audible[len(audible)-1], audible[len(audible)/5]
}

// silent is true of noise that is both faint and steady. Speech may be fainter, but it is never steady.
func (l levels) silent() bool {
	peak, floor := l.spread()
	return peak < faint && peak <= steady*floor
}

// lively is true of sound that stands well above its background for longer than a breath or a knock does.
func (l levels) lively() bool {
	const rise = 4 // 6 dB
	_, floor := l.spread()
	raised := 0
	for _, level := range l {
		if level > max(rise*floor, inaudible) {
			raised++
		}
	}
	return len(l) >= stretch && raised >= 7*syllable
}

// leadingSilence returns how many frames can go, and still leave a margin before the first sound.
func (l levels) leadingSilence() (frames int) {
	for frames+stretch <= len(l) && l[frames:frames+stretch].silent() {
		frames += stretch / 2
	}
	return frames
}

func (l levels) trailingSilence() int {
	l = slices.Clone(l)
	slices.Reverse(l)
	return l.leadingSilence()
}

// pauses reports whether a pause of some width has its middle at a frame. It must lie well below the sound on
// both sides, or quiet speech beside loud speech would pass for one.
func (l levels) pauses(frame, width int) bool {
	before, _ := l.between(frame-stretch, frame).spread()
	after, _ := l.between(frame, frame+stretch).spread()
	return pauseDrop*l.around(frame, width).mean() < min(before, after) || l.around(frame, stretch).silent()
}

func (l levels) quietest(from, to int) int {
	best := to
	for frame := to; frame >= from; frame-- {
		if l.around(frame, syllable).mean() < l.around(best, syllable).mean() {
			best = frame
		}
	}
	return best
}

// cut returns where one window ends, which is between two frames, and where the next one starts. They meet in the
// last pause. If there is none, they share about so many frames, so that one of them has each word whole.
func (l levels) cut(from, to, shared int) (end, next int) {
	// A long pause more likely ends a sentence. A consonant's closure is shorter than either.
	for _, width := range []int{4 * syllable, 2 * syllable} {
		for frame := to; frame >= from; frame -= syllable / 2 {
			if l.pauses(frame, width) {
				return frame, frame
			}
		}
	}
	end = l.quietest(to-shared/4, to)
	return end, l.quietest(end-shared, end-3*shared/4)
}
