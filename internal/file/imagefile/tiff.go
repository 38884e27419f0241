package imagefile

import (
	"cmp"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/imagefile/rgb"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Tiles may overhang an image. Past four times its pixels, these limit one tile and all of them.
const (
	maxTilePixels  = 1 << 22
	maxTiledPixels = 1 << 27
)

type tiffFile struct {
	data []byte
	size image.Point
}

func parseTIFF(file []byte) (picture, error) {
	tags, err := readDirectory(file)
	t := &tiffFile{file, image.Pt(tags.number(tagWidth, -1), tags.number(tagHeight, -1))}
	if t.size.X < 0 || t.size.Y < 0 {
		return picture{}, cmp.Or(err, errors.New("it gives no width or no height"))
	}
	return picture{size: t.size, exif: file, xmp: tags[tagXMP].data, inC: t.decode}, nil
}

func (t *tiffFile) decode(libraries *native.Images) (*image.RGBA, error) {
	file, err := libraries.OpenTIFF(t.data)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size != t.size {
		return nil, errors.New("it gives more than one size")
	}
	if err := checkBlocks(file.Size, file.Block); err != nil {
		return nil, err
	}
	samples, err := newTIFFSamples(file.TIFFLayout)
	if err != nil {
		return nil, err
	}
	img := rgb.New(t.size)
	for top := 0; top < t.size.Y; top += file.Block.Y {
		for left := 0; left < t.size.X; left += file.Block.X {
			corner := image.Pt(left, top)
			for plane, block := range samples.planes {
				if err := file.Read(block, corner, plane); err != nil {
					return nil, err
				}
			}
			part := image.Rectangle{Min: corner, Max: corner.Add(file.Block)}.Intersect(img.Rect)
			for y := range part.Dy() {
				samples.put(rgb.Row(img, top+y)[4*left:4*part.Max.X], y)
			}
		}
	}
	return img, nil
}

// checkBlocks keeps a small image from costing much memory or time through the size of its tiles.
func checkBlocks(size, block image.Point) error {
	ample := 4 * size.X * size.Y
	covered := func(side, block int) int { return (side + block - 1) / block * block }
	if rgb.CheckSize(block.X, block.Y, max(ample, maxTilePixels)) != nil ||
		rgb.CheckSize(covered(size.X, block.X), covered(size.Y, block.Y), max(ample, maxTiledPixels)) != nil {
		return errors.Errorf("tiles of %d×%d do not suit an image of %d×%d", block.X, block.Y, size.X, size.Y)
	}
	return nil
}
