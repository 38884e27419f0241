package rgb

import "image"

// BT.601's coefficients, times 65536.
const redFromCr, greenFromCb, greenFromCr, blueFromCb = 91881, 22554, 46802, 116130

// fromYCbCr interpolates halved chroma as libjpeg does. The image's own
// At method repeats it, which is off by dozens of levels at a coloured edge.
func fromYCbCr(img *image.YCbCr) *image.RGBA {
	bounds := img.Rect
	ratio := img.SubsampleRatio
	halvedX := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	halvedY := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	if halvedX && bounds.Dx() <= 4 { // libjpeg repeats chroma that is only two samples wide.
		halvedX, halvedY = false, false
	}

	// A pixel takes three parts of its own sample and one of the next nearest.
	near, far := make([]int, bounds.Dx()), make([]int, bounds.Dx())
	for i := range near {
		x := bounds.Min.X + i
		near[i] = img.COffset(x, bounds.Min.Y)
		far[i] = img.COffset(neighbour(x, bounds.Min.X, bounds.Max.X, halvedX), bounds.Min.Y)
	}
	samples := near[len(near)-1] + 1
	cb, cr := make([]int32, samples), make([]int32, samples)

	ties := [2]int32{8, 7} // libjpeg rounds them up and down by turns
	if !halvedY {
		ties = [2]int32{4, 8}
	}
	out := image.NewRGBA(image.Rectangle{Max: bounds.Size()})
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		own := img.COffset(bounds.Min.X, y)
		other := img.COffset(bounds.Min.X, neighbour(y, bounds.Min.Y, bounds.Max.Y, halvedY))
		for i := range samples {
			cb[i] = 3*int32(img.Cb[own+i]) + int32(img.Cb[other+i])
			cr[i] = 3*int32(img.Cr[own+i]) + int32(img.Cr[other+i])
		}
		dst := Row(out, y-bounds.Min.Y)
		for x, luma := range img.Y[img.YOffset(bounds.Min.X, y):][:len(near)] {
			tie := ties[x&1]
			u := (3*cb[near[x]]+cb[far[x]]+tie)>>4 - 128
			v := (3*cr[near[x]]+cr[far[x]]+tie)>>4 - 128
			l := int32(luma)<<16 + 1<<15
			Put(dst[4*x:], Clamp((l+redFromCr*v)>>16), Clamp((l-greenFromCb*u-greenFromCr*v)>>16), Clamp((l+blueFromCb*u)>>16))
		}
	}
	return out
}

// neighbour returns a coordinate within the chroma sample that is second nearest to i.
func neighbour(i, begin, end int, halved bool) int {
	if !halved {
		return i
	}
	return min(max(i-1+2*(i&1), begin), end-1)
}
