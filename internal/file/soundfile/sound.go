// Package soundfile decodes and resamples sound as Python's librosa.load does, in flat memory.
//
// The runtime's libraries do the arithmetic. They pass in silence over a file that is cut short,
// and over all but the first of several that were joined. So this package walks each container
// first, and hands them its parts one at a time.
package soundfile

import (
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"
)

const (
	minRate, maxRate = 1_000, 768_000
	maxHours         = 200
	// maxWhole is the most samples that ReadAll holds.
	maxWhole = 1 << 30
	// blockSize is how many samples cross to the libraries at once.
	blockSize = 1 << 15
)

// A Sound is one channel of samples that is read once. One goroutine uses it, and closes it.
type Sound interface {
	// Rate is the number of samples in a second.
	Rate() int
	// Len is the number of all its samples, or -1 if only reading will tell.
	Len() int64
	// Read fills samples unless the sound ends first. After the end it returns 0 and io.EOF.
	Read(samples []float32) (int, error)
	Close() error
}

// Of returns a Sound that reads the samples, which it does not copy.
func Of(samples []float32, rate int) (Sound, error) {
	if err := checkRate(rate); err != nil {
		return nil, err
	}
	return &stream{producer: &held{samples}, rate: rate, length: int64(len(samples))}, nil
}

// ReadAll returns a sound's samples.
func ReadAll(s Sound) ([]float32, error) {
	var samples []float32
	for claimed := s.Len(); ; {
		if max(claimed, int64(len(samples))) > maxWhole {
			return nil, errors.Errorf("it is, or claims to be, longer than the %.1f hours at %d Hz that are held in memory at once; "+
				"`ndtorch run` takes longer recordings", maxWhole/3600.0/float64(s.Rate()), s.Rate())
		}
		// A claim is believed only as the samples bear it out. The one place more is for finding the end.
		room := min(max(len(samples), blockSize), maxWhole+1-len(samples))
		if claimed >= int64(len(samples)) {
			room = min(int(claimed)+1-len(samples), max(8*len(samples), 1<<24))
		}
		samples = slices.Grow(samples, room)
		n, err := s.Read(samples[len(samples):][:room])
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		samples = samples[:len(samples)+n]
		if n < room {
			return samples, nil
		}
	}
}

func checkRate(rate int) error {
	if rate < minRate || rate > maxRate {
		return errors.Errorf("its rate is %d samples a second, and must be from %d to %d", rate, minRate, maxRate)
	}
	return nil
}

func checkLength(samples int64, rate int) error {
	if hours := float64(samples) / float64(rate) / 3600; hours > maxHours {
		return errors.Errorf("it claims to last %.0f hours, and the limit is %d", hours, maxHours)
	}
	return nil
}

// A producer is the part of a Sound that differs. Neither method is called after an error or the end, except close, once.
type producer interface {
	// produce gives at least one sample, or else an error, which is io.EOF at the end.
	produce(samples []float32) (int, error)
	close() error
}

// A stream is a Sound over a producer.
type stream struct {
	producer
	rate         int
	length, read int64
	err          error
}

var errClosed = errors.New("the sound is closed")

func (s *stream) Rate() int  { return s.rate }
func (s *stream) Len() int64 { return s.length }

func (s *stream) Read(samples []float32) (int, error) {
	filled := 0
	for filled < len(samples) && s.err == nil {
		var n int
		n, s.err = s.produce(samples[filled:min(filled+blockSize, len(samples))])
		if s.err == nil {
			s.err = s.check(samples[filled:][:n])
			filled += n
		}
	}
	switch {
	case s.err == nil, errors.Is(s.err, io.EOF) && filled > 0:
		return filled, nil
	default:
		return 0, s.err
	}
}

// check counts the next samples.
func (s *stream) check(samples []float32) error {
	const exponent = 0xff << 23
	for i, sample := range samples {
		if math.Float32bits(sample)&exponent == exponent {
			return errors.Errorf("the sample at %.3f s is %v, and must be a finite number", float64(s.read+int64(i))/float64(s.rate), sample)
		}
	}
	s.read += int64(len(samples))
	return checkLength(s.read, s.rate)
}

func (s *stream) Close() error {
	if errors.Is(s.err, errClosed) {
		return nil
	}
	s.err = errClosed
	return s.close()
}

// held is samples in memory.
type held struct{ rest []float32 }

func (h *held) produce(samples []float32) (int, error) {
	if len(h.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(samples, h.rest)
	h.rest = h.rest[n:]
	return n, nil
}

func (*held) close() error { return nil }
