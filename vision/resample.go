package vision

import (
	"encoding/binary"
	"image"
	"image/draw"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
)

// Filter is a way to interpolate. Each gives the same bytes as Pillow's filter of that
// name, and all but Nearest are antialiased.
type Filter int

// The filters.
const (
	Bilinear Filter = iota
	Bicubic
	Nearest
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
	weights []int64
}

// plan returns the taps for pixels begin to end of a side resized from one length to another.
func (f Filter) plan(from, to, begin, end int) []taps {
	scale := float64(from) / float64(to)
	if f == Nearest {
		return nearest(scale, from, begin, end)
	}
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
		plan[i] = taps{first, make([]int64, len(exact))}
		for j, w := range exact {
			plan[i].weights[j] = int64(math.Round(w / sum * (1 << precision)))
		}
	}
	return plan
}

// nearest adds up the steps from the first pixel, so as to round as Pillow does.
func nearest(step float64, from, begin, end int) (plan []taps) {
	whole := []int64{1 << precision}
	for i, middle := 0, step/2; i < end; i, middle = i+1, middle+step {
		if i >= begin {
			plan = append(plan, taps{min(int(middle), from-1), whole})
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
	if f < Bilinear || f > Nearest {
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
	src, narrow := rgb.From(img), rgb.New(image.Pt(len(across)+len(across)%2, rows))
	pairs := make([]pair, from.X)
	for y := 0; y < rows; y += 2 {
		next := min(y+1, rows-1)
		pairUp(pairs, rgb.Row(src, top+y), rgb.Row(src, top+next))
		upper, lower := rgb.Row(narrow, y), rgb.Row(narrow, next)
		for x, t := range across {
			t.across(pairs).put(upper[4*x:], lower[4*x:])
		}
	}
	out := image.NewRGBA(image.Rectangle{Max: window.Size()})
	if covered != window {
		draw.Draw(out, out.Rect, image.Black, image.Point{}, draw.Src)
	}
	corner := covered.Min.Sub(window.Min)
	for y, t := range down {
		row := rgb.Row(out, corner.Y+y)[4*corner.X:]
		for x := 0; x < len(across); x += 2 {
			t.down(narrow.Pix, narrow.PixOffset(x, t.first-top), narrow.Stride).put(row[4*x:], row[4*min(x+1, len(across)-1):])
		}
	}
	return out, nil
}

// pair has two pixels, or sums of some. Each channel's two lie in the halves of an int64, so one multiplication serves both.
type pair struct{ r, g, b int64 }

// halves is what a sum starts with, so that it is rounded to the nearest.
const halves = 1<<(32+precision-1) | 1<<(precision-1)

// pairOf takes the bytes of two pixels.
func pairOf(both uint64) pair {
	const lowBytes = 255<<32 | 255
	return pair{int64(both & lowBytes), int64(both >> 8 & lowBytes), int64(both >> 16 & lowBytes)}
}

func (p pair) plus(other pair, weight int64) pair {
	return pair{p.r + other.r*weight, p.g + other.g*weight, p.b + other.b*weight}
}

// put rounds two sums to pixels. The second is written first, so it may be given the first one's place.
func (p pair) put(first, second []byte) {
	low := func(sum int64) uint8 { return rgb.Clamp(int32(sum) >> precision) }
	high := func(sum int64) uint8 { return rgb.Clamp(int32((sum + 1<<31) >> (32 + precision))) } // A negative low half has borrowed from it.
	rgb.Put(second, high(p.r), high(p.g), high(p.b))
	rgb.Put(first, low(p.r), low(p.g), low(p.b))
}

func pairUp(pairs []pair, upper, lower []byte) {
	for x := range pairs {
		pairs[x] = pairOf(uint64(binary.LittleEndian.Uint32(upper[4*x:4*x+4])) | uint64(binary.LittleEndian.Uint32(lower[4*x:4*x+4]))<<32)
	}
}

// The two loops below are not inlined, so that they keep everything in registers.

//go:noinline
func (t taps) across(pairs []pair) pair {
	sums := pair{halves, halves, halves}
	for i, p := range pairs[t.first:][:len(t.weights)] {
		sums = sums.plus(p, t.weights[i])
	}
	return sums
}

// down mixes two pixels that lie side by side, at an offset, with those below them.
//
//go:noinline
func (t taps) down(pixels []byte, offset, stride int) pair {
	sums := pair{halves, halves, halves}
	for _, w := range t.weights {
		sums = sums.plus(pairOf(binary.LittleEndian.Uint64(pixels[offset:offset+8])), w)
		offset += stride
	}
	return sums
}
