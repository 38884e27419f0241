package pipeline_test

import (
	"image"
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
