package pipeline_test

import (
	"image"
	"image/draw"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// null is written to a file, where edited leaves a plain nil out.
var null *int

// classifyWith labels an image after changing a fixture's preprocessor.
func classifyWith(t *testing.T, name string, values map[string]any, img image.Image) [][]pipeline.Label {
	c := open(t, pipeline.LoadImageClassifier, edited(t, name, "preprocessor_config.json", values))
	return must(c.Classify(t.Context(), []image.Image{img}))
}

func TestNullTurnsOffAStepOfPreprocessing(t *testing.T) {
	type set = map[string]any
	img := must(vision.Open(filepath.Join(fixture("vit_classifier"), "image1.png")))
	for _, same := range [][2]set{
		{{"do_rescale": false}, {"do_rescale": null}},
		{{"do_normalize": false}, {"do_normalize": null, "image_mean": null, "image_std": null}},
		{{}, {"size": []int{12, 12}}},
	} {
		assert.Equal(t, classifyWith(t, "vit_classifier", same[0], img), classifyWith(t, "vit_classifier", same[1], img), same[1])
	}
}

func TestCropsFallWhereTransformersPutsThem(t *testing.T) {
	type set = map[string]any
	img := must(vision.Open(filepath.Join(fixture("resnet_classifier"), "image1.png")))
	window := func(from image.Image, corner image.Point) image.Image {
		out := image.NewRGBA(image.Rect(0, 0, 12, 12))
		draw.Draw(out, out.Rect, image.Black, image.Point{}, draw.Src)
		draw.Draw(out, out.Rect, from, corner, draw.Src)
		return out
	}
	asItIs := set{"image_processor_type": "ViTImageProcessor", "size": 12}

	padded := window(must(vision.ResizeTo(img, 15, 9, vision.Bicubic)), image.Pt(1, -2))
	assert.Equal(t, classifyWith(t, "resnet_classifier", asItIs, padded), classifyWith(t, "resnet_classifier", set{
		"image_processor_type": "DeiTImageProcessor", "size": set{"width": 15, "height": 9}, "crop_size": 12,
	}, img))

	// ConvNeXt's own crop, from 19 by 26 pixels to 17 by 17, comes first.
	twice := window(must(vision.Resize(img, 19, vision.Bicubic)), image.Pt(1+2, 4+2))
	assert.Equal(t, classifyWith(t, "resnet_classifier", asItIs, twice),
		classifyWith(t, "resnet_classifier", set{"do_center_crop": true, "crop_size": 12}, img))
}
