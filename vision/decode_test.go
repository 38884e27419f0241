package vision_test

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/tiff"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/vision"
)

func fixtures(t testing.TB, folder string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

// assertAsPython compares every step-th pixel with what Python made of the file.
func assertAsPython(t *testing.T, path string, got *image.RGBA, step int) {
	t.Helper()
	want, err := vision.Open(filepath.Join(filepath.Dir(path)+"_want", filepath.Base(path)+".png"))
	require.NoError(t, err)
	require.Equal(t, want.Rect.Size(), got.Rect.Size().Add(image.Pt(step-1, step-1)).Div(step))
	worst := 0
	for i, v := range want.Pix {
		difference := int(got.Pix[got.PixOffset(i%want.Stride/4*step, i/want.Stride*step)+i%4]) - int(v)
		worst = max(worst, difference, -difference)
	}
	assert.Zero(t, worst)
}

func TestDecodeMatchesPillow(t *testing.T) {
	for _, path := range fixtures(t, "formats") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got, err := vision.Open(path)
			require.NoError(t, err)
			assertAsPython(t, path, got, 1)
		})
	}
}

func TestWithNoRuntimeTheFormatsThatNeedItAreRefused(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_HOME="+t.TempDir()) {
		return
	}
	for _, path := range fixtures(t, "formats") {
		got, err := vision.Open(path)
		if slices.Contains([]string{".jpg", ".webp", ".tiff"}, filepath.Ext(path)) {
			assert.Regexp(t, "image needs the runtime's image libraries: .*ndtorch setup", err, path)
			assert.NotContains(t, err.Error(), "damaged")
		} else if assert.NoError(t, err) {
			assertAsPython(t, path, got, 1)
		}
	}
}

func TestGreyOf16BitsIsScaled(t *testing.T) {
	grey := &image.Gray16{Pix: []byte{0x12, 0x34, 0xfe, 0xdc}, Stride: 4, Rect: image.Rect(0, 0, 2, 1)}
	var asPNG, asTIFF bytes.Buffer
	require.NoError(t, png.Encode(&asPNG, grey))
	require.NoError(t, tiff.Encode(&asTIFF, grey, nil))
	for _, file := range []*bytes.Buffer{&asPNG, &asTIFF} {
		got, err := vision.Decode(file)
		require.NoError(t, err)
		assert.Equal(t, []byte{0x12, 0x12, 0x12, 255, 0xfe, 0xfe, 0xfe, 255}, got.Pix)
	}
}

func TestPhotosResizeAsInTorchvision(t *testing.T) {
	for _, path := range fixtures(t, "photos") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			photo, err := vision.Open(path)
			require.NoError(t, err)
			got, err := vision.Resize(photo, 224, vision.Bilinear)
			require.NoError(t, err)
			assert.Equal(t, image.Rect(0, 0, 298, 224), got.Rect)
			assertAsPython(t, path, got, 3)
		})
	}
}

func TestDecodeRefuses(t *testing.T) {
	photo, err := os.ReadFile("testdata/photos/colour.jpg")
	require.NoError(t, err)
	bomb := bytes.Clone(photo)
	binary.BigEndian.PutUint32(bomb[bytes.Index(bomb, []byte("\xff\xc0"))+5:], 60000<<16|60000)
	for want, data := range map[string][]byte{
		"not a JPEG, PNG":               []byte("<html>"),
		"jpeg header cannot be read":    photo[:30],
		"jpeg image is cut short":       photo[:len(photo)/2],
		"60000×60000 is past the limit": bomb,
	} {
		_, err := vision.Decode(bytes.NewReader(data))
		assert.ErrorContains(t, err, want)
	}
	_, err = vision.DecodeLimit(bytes.NewReader(photo), 640*480-1)
	assert.ErrorContains(t, err, "past the limit of 307199")
	_, err = vision.Open("testdata/absent.png")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func FuzzDecode(f *testing.F) {
	for _, path := range fixtures(f, "formats") {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 1 << 14
		if img, err := vision.DecodeLimit(bytes.NewReader(data), limit); err == nil {
			require.True(t, img.Opaque())
			require.LessOrEqual(t, len(img.Pix), 4*limit)
		}
	})
}
