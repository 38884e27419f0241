package vision_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/vision"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// noise has the pixels of its namesake in scripts/fixtures/vision.py.
func noise(width, height int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(img, img.Rect, image.Black, image.Point{}, draw.Src)
	for i := range uint32(3 * width * height) {
		img.Pix[i/3*4+i%3] = uint8(i * i * 2654435761 >> 24)
	}
	return img
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:16] }

func imageDigest(img *image.RGBA) string {
	var rgb []byte
	for i := 0; i < len(img.Pix); i += 4 {
		rgb = append(rgb, img.Pix[i:i+3]...)
	}
	return digest(rgb)
}

func arrayDigest(t *testing.T, a *ndarray.NDArray) (sum string) {
	t.Helper()
	require.NoError(t, ndarray.ViewBytes(a, func(data []byte) error { sum = digest(data); return nil }))
	return sum
}

func TestEachStepHasTorchvisionsBits(t *testing.T) {
	var cases []struct {
		Width, Height, Short, Crop          int
		Filter                              vision.Filter
		Resized, Cropped, Array, Normalized string
	}
	data, err := os.ReadFile("testdata/transforms.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		t.Run(fmt.Sprint(c.Width, c.Height, c.Filter), func(t *testing.T) {
			m, img, preset := ndtest.NewManager(t), noise(c.Width, c.Height), vision.ImageNet()
			resized, err := vision.Resize(img, c.Short, c.Filter)
			require.NoError(t, err)
			assert.Equal(t, c.Resized, imageDigest(resized))
			cropped, err := vision.CenterCrop(resized, c.Crop, c.Crop)
			require.NoError(t, err)
			assert.Equal(t, c.Cropped, imageDigest(cropped))
			assert.True(t, cropped.Opaque())
			array := vision.ToArray(m, cropped)
			assert.Equal(t, c.Array, arrayDigest(t, array))
			assert.Equal(t, c.Normalized, arrayDigest(t, vision.Normalize(m, array, preset.Mean[:], preset.Std[:])))

			preset.Resize, preset.Crop, preset.Filter = c.Short, c.Crop, c.Filter
			assert.Equal(t, c.Normalized, arrayDigest(t, preset.Apply(m, img)))
		})
	}
}

func pixels(t *testing.T, a *ndarray.NDArray) []float32 {
	t.Helper()
	values, err := ndarray.ToSlice[float32](a)
	require.NoError(t, err)
	return values
}

func TestPresetStacksImagesInOrder(t *testing.T) {
	m, p := ndtest.NewManager(t), vision.ImageNet()
	p.Resize, p.Crop = 8, 6
	wide, thin := noise(30, 20), noise(1, 100_000) // resized whole, the second would be past MaxPixels at 256
	batch := p.Apply(m, wide, thin)
	assert.Equal(t, []int{2, 3, 6, 6}, batch.Shape())
	assert.Equal(t, append(pixels(t, p.Apply(m, wide)), pixels(t, p.Apply(m, thin))...), pixels(t, batch))
	assert.NoError(t, vision.ImageNet().Apply(m, thin).Err())
}

func TestEveryTypeOfImageAndItsSubImages(t *testing.T) {
	m, bounds, part := ndtest.NewManager(t), image.Rect(-3, -2, 6, 7), image.Rect(-1, 1, 4, 4)
	for _, img := range []draw.Image{
		image.NewRGBA(bounds), image.NewRGBA64(bounds), image.NewNRGBA(bounds), image.NewNRGBA64(bounds),
		image.NewGray(bounds), image.NewGray16(bounds), image.NewCMYK(bounds), image.NewPaletted(bounds, palette.Plan9),
	} {
		draw.Draw(img, bounds, noise(9, 9), image.Point{}, draw.Src)
		sub := img.(interface {
			SubImage(image.Rectangle) image.Image
		}).SubImage(part)
		same, err := vision.ResizeTo(sub, 5, 3, vision.Bicubic)
		require.NoError(t, err)
		got := pixels(t, vision.ToArray(m, sub))
		assert.Equal(t, got, pixels(t, vision.ToArray(m, same)))
		for i := range 15 {
			r, g, b, _ := sub.At(part.Min.X+i%5, part.Min.Y+i/5).RGBA()
			assert.InDeltaSlice(t, []float32{float32(r) / 0xffff, float32(g) / 0xffff, float32(b) / 0xffff}, []float32{got[i], got[15+i], got[30+i]}, 1.0/255, "%T", img)
		}
	}
}

func TestYCbCrSubImagesOfEveryRatio(t *testing.T) {
	m := ndtest.NewManager(t)
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		img := image.NewYCbCr(image.Rect(-5, -5, 12, 12), ratio)
		for i := range img.Y {
			img.Y[i] = uint8(i)
		}
		for i := range img.Cb {
			img.Cb[i], img.Cr[i] = 100, 150
		}
		for _, part := range []image.Rectangle{img.Rect, image.Rect(1, 3, 12, 12), image.Rect(-3, -1, -2, 0)} {
			plain := image.NewRGBA(part)
			draw.Draw(plain, part, img, part.Min, draw.Src)
			assert.InDeltaSlice(t, pixels(t, vision.ToArray(m, plain)), pixels(t, vision.ToArray(m, img.SubImage(part))), 1.01/255, "%v %v", ratio, part)
		}
	}
}

func TestAlphaIsDroppedNotMultiplied(t *testing.T) {
	m, one := ndtest.NewManager(t), image.Rect(0, 0, 1, 1)
	premultiplied, deep := image.NewRGBA(one), image.NewNRGBA64(one)
	premultiplied.SetRGBA(0, 0, color.RGBA{R: 51, A: 51})
	deep.SetNRGBA64(0, 0, color.NRGBA64{R: 0xffff})
	for _, img := range []image.Image{premultiplied, deep} {
		assert.Equal(t, []float32{1, 0, 0}, pixels(t, vision.ToArray(m, img)))
	}
}

func TestFromArray(t *testing.T) {
	m, img := ndtest.NewManager(t), noise(20, 13)
	array := vision.ToArray(m, img)
	for _, a := range []*ndarray.NDArray{array, array.Reshape(1, 3, 13, 20), array.To(ndarray.Float64)} {
		got, err := vision.FromArray(a)
		require.NoError(t, err)
		assert.Equal(t, img, got)
	}
	grey, err := vision.FromArray(ndarray.FromSlice(m, []float32{-1, 0.5, 2, float32(math.NaN())}, 2, 2).Transpose(0, 1))
	require.NoError(t, err)
	assert.Equal(t, []uint8{0, 255, 128, 0}, grey.(*image.Gray).Pix)
	clear, err := vision.FromArray(ndarray.FromSlice(m, []uint8{1, 2, 3, 4}, 4, 1, 1))
	require.NoError(t, err)
	assert.Equal(t, color.NRGBA{1, 2, 3, 4}, clear.At(0, 0))
}

func TestMistakesAreErrors(t *testing.T) {
	m, img, one := ndtest.NewManager(t), noise(4, 4), []float32{1}
	second := func(_ any, err error) error { return err }
	for _, c := range []struct {
		want string
		err  error
	}{
		{"nil", vision.ToArray(m, nil).Err()},
		{"image 1: the image is nil", vision.ImageNet().Apply(m, img, (*image.RGBA)(nil)).Err()},
		{"no pixels", vision.ToArray(m, &image.Gray{}).Err()},
		{"past the limit", vision.ToArray(m, image.Black).Err()},
		{"Crop", vision.Preset{}.Apply(m, img).Err()},
		{"divide by zero", vision.Preset{Crop: 2}.Apply(m, img).Err()},
		{"no pixels", second(vision.Resize(img, 0, vision.Bilinear))},
		{"past the limit", second(vision.Resize(img, math.MaxInt, vision.Bilinear))},
		{"no pixels", second(vision.ResizeTo(img, -2, 2, vision.Bilinear))},
		{"not a filter", second(vision.Resize(img, 2, 7))},
		{"no pixels", second(vision.CenterCrop(img, -2, 2))},
		{"past the limit", second(vision.CenterCrop(img, math.MaxInt, 2))},
		{"3 channels", vision.Normalize(m, vision.ToArray(m, img), []float32{0, 0}, one).Err()},
		{"not floats", vision.Normalize(m, m.Zeros(ndarray.Uint8, 3, 2, 2), one, one).Err()},
		{"channels, height, width", second(vision.FromArray(m.Zeros(ndarray.Uint8, 8, 8, 3)))},
		{"convert it to uint8", second(vision.FromArray(m.Zeros(ndarray.Int64, 2, 2)))},
		{"nil", second(vision.FromArray(nil))},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}

func BenchmarkImageNet(b *testing.B) {
	m := ndtest.NewManager(b)
	for b.Loop() {
		img, err := vision.Open("testdata/photos/colour.jpg")
		require.NoError(b, err)
		require.NoError(b, vision.ImageNet().Apply(m, img).Close())
	}
}

func TestOneTranslucentPixelIsFoundWhereverItLies(t *testing.T) {
	for x := range 11 {
		img := image.NewRGBA(image.Rect(0, 0, 11, 2))
		draw.Draw(img, img.Rect, image.Black, image.Point{}, draw.Src)
		img.SetRGBA(x, 1, color.RGBA{R: 51, A: 51})
		out, err := vision.ResizeTo(img, 11, 2, vision.Bilinear)
		require.NoError(t, err)
		assert.Equal(t, color.RGBA{R: 255, A: 255}, out.RGBAAt(x, 1))
	}
}
