package vision

import (
	"image"
	"image/draw"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// Filter is a way to interpolate. Each is antialiased, and gives the same bytes
// as Pillow's filter of that name.
type Filter int

// The filters.
const (
	Bilinear Filter = iota
	Bicubic
)

// radius is the distance in pixels past which the filter's weight is zero.
func (f Filter) radius() float64 {
	if f == Bicubic {
		return 2
	}
	return 1
}

func (f Filter) weight(distance float64) float64 {
	const a = -0.5
	switch x := math.Abs(distance); {
	case x >= f.radius():
		return 0
	case f == Bilinear:
		return 1 - x
	case x < 1:
		return ((a+2)*x-(a+3))*x*x + 1
	default:
		return (((x-5)*x+8)*x - 4) * a
	}
}

// Pillow's weights are fixed-point numbers with this many bits of fraction.
const precision = 22

// taps says how one resized pixel is mixed from a run of source pixels.
type taps struct {
	first   int
	weights []int32
}

// plan returns the taps for pixels begin to end of a side resized from one length to another.
func (f Filter) plan(from, to, begin, end int) []taps {
	scale := float64(from) / float64(to)
	stretch := max(scale, 1) // shrinking widens the filter, which is what antialiases
	reach := f.radius() * stretch
	plan := make([]taps, end-begin)
	var exact []float64
	for i := range plan {
		middle := (float64(begin+i) + 0.5) * scale
		first, last := max(int(middle-reach+0.5), 0), min(int(middle+reach+0.5), from)
		exact = exact[:0]
		sum := 0.0
		for x := first; x < last; x++ {
			w := f.weight((float64(x) - middle + 0.5) * (1 / stretch))
			exact, sum = append(exact, w), sum+w
		}
		plan[i] = taps{first, make([]int32, len(exact))}
		for j, w := range exact {
			plan[i].weights[j] = int32(math.Round(w / sum * (1 << precision)))
		}
	}
	return plan
}

// resample returns a window of img as resized to size, and computes nothing
// outside it. Any part of the window that the image does not cover is black.
func resample(img image.Image, size image.Point, window image.Rectangle, f Filter) (*image.RGBA, error) {
	from, err := sizeOf(img)
	if err != nil {
		return nil, err
	}
	if size.X < 1 || size.Y < 1 {
		return nil, rgb.CheckSize(size.X, size.Y, MaxPixels)
	}
	if err := rgb.CheckSize(window.Dx(), window.Dy(), MaxPixels); err != nil {
		return nil, err
	}
	if f != Bilinear && f != Bicubic {
		return nil, errors.Errorf("%d is not a filter", f)
	}
	covered := window.Intersect(image.Rectangle{Max: size})
	across, down := f.plan(from.X, size.X, covered.Min.X, covered.Max.X), f.plan(from.Y, size.Y, covered.Min.Y, covered.Max.Y)
	top, last := down[0].first, down[len(down)-1]
	rows := last.first + len(last.weights) - top
	if err := rgb.CheckSize(len(across), rows, MaxPixels); err != nil {
		return nil, errors.Wrap(err, "halfway")
	}

	// Two passes with bytes between them, in Pillow's order, so as to round as it does.
	src, narrow := rgb.From(img), image.NewRGBA(image.Rect(0, 0, len(across), rows))
	for y := range rows {
		mixAcross(rgb.Row(narrow, y), rgb.Row(src, top+y), across)
	}
	out := image.NewRGBA(image.Rectangle{Max: window.Size()})
	if covered != window {
		draw.Draw(out, out.Rect, image.Black, image.Point{}, draw.Src)
	}
	corner := covered.Min.Sub(window.Min)
	sums := make([]int32, 4*len(across))
	for y, t := range down {
		mixDown(rgb.Row(out, corner.Y+y)[4*corner.X:], narrow, t.first-top, t.weights, sums)
	}
	return out, nil
}

const half = 1 << (precision - 1)

func mixAcross(dst, src []byte, plan []taps) {
	for x, t := range plan {
		r, g, b := int32(half), int32(half), int32(half)
		pixels := src[4*t.first:]
		for i, w := range t.weights {
			p := (*[4]byte)(pixels[4*i:])
			r, g, b = r+int32(p[0])*w, g+int32(p[1])*w, b+int32(p[2])*w
		}
		rgb.Put(dst[4*x:], rgb.Clamp(r>>precision), rgb.Clamp(g>>precision), rgb.Clamp(b>>precision))
	}
}

func mixDown(dst []byte, src *image.RGBA, first int, weights, sums []int32) {
	clear(sums)
	for y, w := range weights {
		for i, v := range rgb.Row(src, first+y)[:len(sums)] {
			sums[i] += int32(v) * w
		}
	}
	for i := 0; i < len(sums); i += 4 {
		rgb.Put(dst[i:], rgb.Clamp((sums[i]+half)>>precision), rgb.Clamp((sums[i+1]+half)>>precision), rgb.Clamp((sums[i+2]+half)>>precision))
	}
}
