package pipeline

import (
	"image"
	"image/draw"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/vision"
)

// preparation makes a network's input of an image.
type preparation struct {
	checkpoint.Preparation
	filter vision.Filter
	levels [3][256]float32 // what each byte becomes, in each of the network's channels
}

// filters go by Pillow's numbers.
var filters = map[int]vision.Filter{0: vision.Nearest, 2: vision.Bilinear, 3: vision.Bicubic}

func newPreparation(steps checkpoint.Preparation) (*preparation, error) {
	filter, known := filters[steps.Resample]
	if !known {
		return nil, errors.Errorf("ndtorch does not implement the filter resample = %d", steps.Resample)
	}
	sizes := steps.Crops
	if steps.Pad != (checkpoint.Sides{}) {
		sizes = append([]checkpoint.Sides{steps.Pad}, sizes...)
	}
	for _, size := range sizes {
		if size.Width < 1 || size.Height < 1 || size.Width > vision.MaxPixels/size.Height {
			return nil, errors.Errorf("a crop of %d by %d pixels is empty or too large", size.Width, size.Height)
		}
	}
	p := &preparation{Preparation: steps, filter: filter}
	for c := range p.levels {
		for v := range p.levels[c] {
			p.levels[c][v] = float32(steps.Black[c] + (steps.White[c]-steps.Black[c])*float64(v)/255)
		}
	}
	return p, nil
}

func (p *preparation) apply(img image.Image) (network.Input, error) {
	out, err := p.resize(img)
	if err != nil {
		return network.Input{}, err
	}
	for _, crop := range p.Crops {
		if out, err = p.crop(out, crop); err != nil {
			return network.Input{}, err
		}
	}
	size := out.Rect.Size()
	width, height := max(size.X, p.Pad.Width), max(size.Y, p.Pad.Height)
	if p.Pad != (checkpoint.Sides{}) && p.Pad != (checkpoint.Sides{Width: width, Height: height}) {
		return network.Input{}, errors.Errorf("it is resized to %d by %d pixels, and so cannot be padded to the processor's %d by %d", size.X, size.Y, p.Pad.Width, p.Pad.Height)
	}
	in := network.Input{Shape: []int{3, height, width}, Pixels: make([]float32, 3*height*width)}
	in.Padding = checkpoint.Sides{Width: width - size.X, Height: height - size.Y}
	for c := range p.levels {
		from := c
		if p.BGR {
			from = 2 - c
		}
		for y := range size.Y {
			row, bytes := in.Pixels[(c*height+y)*width:][:size.X], out.Pix[y*out.Stride+from:]
			for x := range row {
				row[x] = p.levels[c][bytes[4*x]]
			}
		}
	}
	return in, nil
}

func (p *preparation) resize(img image.Image) (*image.RGBA, error) {
	switch {
	case p.Shortest == 0 && p.Within == checkpoint.Sides{}:
		return vision.ResizeTo(img, p.Size.Width, p.Size.Height, p.filter)
	case p.Shortest != 0 && p.Longest == 0:
		return vision.Resize(img, p.Shortest, p.filter)
	}
	if _, err := vision.CenterCrop(img, 1, 1); err != nil { // It may be nil or empty.
		return nil, errors.Cause(err)
	}
	from := img.Bounds().Size()
	size := p.bounded(from)
	if p.Multiple > 0 {
		size = size.Div(p.Multiple).Mul(p.Multiple)
	}
	if size.X < 1 || size.Y < 1 {
		return nil, errors.Errorf("at %d by %d pixels it is too narrow for this model; crop it", from.X, from.Y)
	}
	return vision.ResizeTo(img, size.X, size.Y, p.filter)
}

// bounded returns a size in an image's proportions. It rounds at the steps where transformers does.
func (p *preparation) bounded(from image.Point) image.Point {
	width, height := float64(from.X), float64(from.Y)
	if p.Shortest == 0 {
		scale := min(float64(p.Within.Width)/width, float64(p.Within.Height)/height)
		return image.Pt(int(width*scale), int(height*scale))
	}
	short, long, exact := min(width, height), max(width, height), float64(p.Shortest)
	if long/short*exact > float64(p.Longest) {
		exact = float64(p.Longest) * short / long
	}
	side, other := int(math.RoundToEven(exact)), int(exact*long/short)
	switch tall := from.X < from.Y; {
	case side == int(short) && (!tall || p.Multiple == 0): // YOLOS, which alone has a multiple, resizes a tall one even then.
		return from
	case tall:
		return image.Pt(side, other)
	}
	return image.Pt(other, side)
}

func (p *preparation) crop(img *image.RGBA, size checkpoint.Sides) (*image.RGBA, error) {
	if p.CropsToEven {
		return vision.CenterCrop(img, size.Width, size.Height)
	}
	// transformers rounds the margin down, even a negative one.
	corner := image.Pt((img.Rect.Dx()-size.Width)>>1, (img.Rect.Dy()-size.Height)>>1)
	kept := image.NewRGBA(image.Rect(0, 0, size.Width, size.Height))
	draw.Draw(kept, kept.Rect, img, img.Rect.Min.Add(corner), draw.Src)
	return kept, nil
}
