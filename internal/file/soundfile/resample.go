package soundfile

import (
	"io"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Resample returns s at another rate, with the samples and the length that librosa.resample gives.
// If the rates differ, the engine must have started. Closing the result closes s, and so does an error.
func Resample(s Sound, rate int) (_ Sound, err error) {
	if s.Rate() == rate {
		return s, nil
	}
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	if err := checkRate(rate); err != nil {
		return nil, err
	}
	soxr, err := native.NewResampler(s.Rate(), rate)
	if err != nil {
		return nil, err
	}
	r := &resampler{from: s, soxr: soxr, ratio: float64(rate) / float64(s.Rate()), block: make([]float32, blockSize)}
	length := s.Len()
	if length >= 0 {
		length = r.lengthOf(length)
	}
	return &stream{producer: r, rate: rate, length: length}, nil
}

type resampler struct {
	from         Sound
	soxr         *native.Resampler
	ratio        float64
	block        []float32
	waiting      []float32 // what libsoxr has yet to take of block
	ended        bool
	taken, given int64
}

// lengthOf rounds up, as librosa does. libsoxr rounds to the nearest, and a zero makes up the difference.
func (r *resampler) lengthOf(samples int64) int64 {
	return int64(math.Ceil(float64(samples) * r.ratio))
}

func (r *resampler) produce(samples []float32) (int, error) {
	for !r.ended {
		if len(r.waiting) == 0 {
			n, err := r.from.Read(r.block)
			if err != nil && !errors.Is(err, io.EOF) {
				return 0, err
			}
			r.waiting, r.ended = r.block[:n], n == 0
			continue
		}
		given, taken, err := r.soxr.Process(samples, r.waiting)
		r.waiting = r.waiting[taken:]
		r.taken += int64(taken)
		r.given += int64(given)
		if given > 0 || err != nil {
			return given, err
		}
	}
	samples = samples[:min(int64(len(samples)), r.lengthOf(r.taken)-r.given)]
	if len(samples) == 0 {
		return 0, io.EOF
	}
	given, _, err := r.soxr.Process(samples, nil)
	if given == 0 {
		clear(samples)
		given = len(samples)
	}
	r.given += int64(given)
	return given, err
}

func (r *resampler) close() error {
	r.soxr.Close()
	return r.from.Close()
}
