package vision

import (
	"encoding/binary"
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
	weights []int64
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
		plan[i] = taps{first, make([]int64, len(exact))}
		for j, w := range exact {
			plan[i].weights[j] = int64(math.Round(w / sum * (1 << precision)))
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
	pairs := make([]pair, from.X)
	for y := 0; y < rows; y += 2 {
		next := min(y+1, rows-1)
		pairUp(pairs, rgb.Row(src, top+y), rgb.Row(src, top+next))
		mixAcross(rgb.Row(narrow, y), rgb.Row(narrow, next), pairs, across)
	}
	out := image.NewRGBA(image.Rectangle{Max: window.Size()})
	if covered != window {
		draw.Draw(out, out.Rect, image.Black, image.Point{}, draw.Src)
	}
	corner := covered.Min.Sub(window.Min)
	sums := make([][2]int64, len(across))
	for y, t := range down {
		mixDown(rgb.Row(out, corner.Y+y)[4*corner.X:], narrow, t.first-top, t.weights, sums)
	}
	return out, nil
}

// One multiplication serves two levels, which lie in the two halves of an int64. Each sum of them fits in its half.
const (
	lowBytes = 255<<32 | 255
	halves   = 1<<(32+precision-1) | 1<<(precision-1) // A sum starts with these, so that it is rounded to the nearest.
)

// bothLevels returns the two that a sum gives. A negative low half has borrowed from the high one.
func bothLevels(sum int64) (low, high uint8) {
	return rgb.Clamp(int32(sum) >> precision), rgb.Clamp(int32((sum - int64(int32(sum))) >> (32 + precision)))
}

// pair has a pixel of each of two rows.
type pair struct{ r, g, b int64 }

func pairUp(pairs []pair, upper, lower []byte) {
	for x := range pairs {
		both := int64(pixel(upper, x)) | int64(pixel(lower, x))<<32
		pairs[x] = pair{both & lowBytes, both >> 8 & lowBytes, both >> 16 & lowBytes}
	}
}

func pixel(row []byte, x int) uint32 { return binary.LittleEndian.Uint32(row[4*x : 4*x+4]) }

func mixAcross(upper, lower []byte, pairs []pair, plan []taps) {
	for x, t := range plan {
		sums := t.mix(pairs)
		r0, r1 := bothLevels(sums.r)
		g0, g1 := bothLevels(sums.g)
		b0, b1 := bothLevels(sums.b)
		rgb.Put(upper[4*x:], r0, g0, b0)
		rgb.Put(lower[4*x:], r1, g1, b1)
	}
}

// mix is not inlined, so that its loop keeps everything in registers.
//
//go:noinline
func (t taps) mix(pairs []pair) pair {
	r, g, b := int64(halves), int64(halves), int64(halves)
	pairs = pairs[t.first:][:len(t.weights)]
	for i, w := range t.weights {
		p := &pairs[i]
		r, g, b = r+p.r*w, g+p.g*w, b+p.b*w
	}
	return pair{r, g, b}
}

// mixDown sums each pixel's red and blue together, and then its green.
func mixDown(dst []byte, src *image.RGBA, first int, weights []int64, sums [][2]int64) {
	clear(sums)
	for y, w := range weights {
		row := rgb.Row(src, first+y)
		for x := range sums {
			p := int64(pixel(row, x))
			sums[x][0] += (p&255 | p>>16&255<<32) * w
			sums[x][1] += (p >> 8 & 255) * w
		}
	}
	for x, sum := range sums {
		r, b := bothLevels(sum[0] + halves)
		g, _ := bothLevels(sum[1] + halves)
		rgb.Put(dst[4*x:], r, g, b)
	}
}
