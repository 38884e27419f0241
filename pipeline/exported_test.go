package pipeline_test

import (
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// The folders in testdata/exported come from scripts/fixtures/exports.py.

const exportFile = "ndtorch_export.json"

func TestExportedFoldersMatchPython(t *testing.T) {
	for _, name := range []string{"padded", "same_size", "softmax_detector", "sigmoid_detector"} {
		t.Run(name, func(t *testing.T) { matchPython(t, fixture("exported/"+name), fixture("exported/"+name), 1e-5) })
	}
}

func TestAnExportIsBatchedAsItsFileSays(t *testing.T) {
	// FNet mixes its padding into every token, so the results tell whether texts were padded.
	want := reference.PipelineResults(t, fixture("exported/same_size"))
	worst := func(batching string) (most float64) {
		c := open(t, pipeline.LoadClassifier, edited(t, "exported/same_size", exportFile, map[string]any{"batching": batching}))
		for i, labels := range must(c.Classify(t.Context(), slices.Repeat(want.Texts, 2))) {
			most = max(most, math.Abs(float64(labels[0].Score-want.Labels[i%len(want.Texts)][0].Score)))
		}
		return most
	}
	assert.Less(t, worst("alone"), 1e-5)
	assert.Less(t, worst("same-size"), 1e-5)
	assert.Greater(t, worst("padded"), 1e-3)
}

func TestAnExportOfOneLengthIsPaddedToIt(t *testing.T) {
	texts := map[string]any{"max_tokens": 160, "pad_id": 0, "fixed": true}
	matchPython(t, edited(t, "exported/padded", exportFile, map[string]any{"texts": texts}), fixture("exported/padded"), 1e-5)
}

func TestADetectorMeasuresFromAnImagesOwnCorner(t *testing.T) {
	dir := fixture("exported/softmax_detector")
	d := open(t, pipeline.LoadDetector, dir, pipeline.WithThreshold(0))
	plain := must(vision.ResizeTo(must(vision.Open(filepath.Join(dir, "image1.png"))), 30, 20, vision.Bilinear))
	moved := &image.RGBA{Pix: plain.Pix, Stride: plain.Stride, Rect: plain.Rect.Add(image.Pt(7, -3))}
	want := must(d.Detect(t.Context(), []image.Image{plain}))
	require.Len(t, want[0], 5)
	assert.Equal(t, want, must(d.Detect(t.Context(), []image.Image{moved})))

	none := open(t, pipeline.LoadDetector, dir, pipeline.WithThreshold(1))
	assert.Equal(t, [][]pipeline.Object{{}}, must(none.Detect(t.Context(), []image.Image{plain})))
	for want, img := range map[string]image.Image{
		"image 1: the image is nil": nil, "image 1: at 900 by 1 pixels it is too narrow": image.NewGray(image.Rect(0, 0, 900, 1)),
	} {
		assert.ErrorContains(t, errorOf(d.Detect(t.Context(), []image.Image{plain, img})), want)
	}
}

func TestAnExportThatCannotWorkSaysWhy(t *testing.T) {
	type set = map[string]any
	detector, tagger := fixture("exported/softmax_detector"), fixture("exported/padded")
	undescribed := edited(t, "exported/softmax_detector", exportFile, nil)
	require.NoError(t, os.Remove(filepath.Join(undescribed, exportFile)))
	odd := filepath.Join(t.TempDir(), "it's $(mine)")
	require.NoError(t, os.CopyFS(odd, os.DirFS(fixture("albert"))))
	for want, err := range map[string]error{
		"is for pipeline.LoadDetector (--task detect)":   errorOf(pipeline.LoadImageClassifier(detector)),
		"is for pipeline.LoadTagger":                     errorOf(pipeline.LoadDetector(tagger)),
		"is for pipeline.LoadImageClassifier":            errorOf(pipeline.LoadDetector(fixture("vit_classifier"))),
		"a model for image, and this needs one for text": errorOf(pipeline.LoadEmbedder(detector)),
		"a score is from 0 to 1":                         errorOf(pipeline.LoadDetector(detector, pipeline.WithThreshold(math.NaN()))),
		"these pipelines: Detector":                      errorOf(pipeline.LoadTagger(tagger, pipeline.WithThreshold(0.1))),
		"with ndtorch export":                            errorOf(pipeline.LoadDetector(undescribed)),
		"takes from 1 to 160":                            errorOf(pipeline.LoadTagger(tagger, pipeline.WithMaxTokens(161))),
		"has the version 2":                              errorOf(pipeline.LoadTagger(edited(t, "exported/padded", exportFile, set{"version": 2, "texts": "other"}))),
		"is not as ndtorch export writes it":             errorOf(pipeline.LoadTagger(edited(t, "exported/padded", exportFile, set{"texts": nil}))),
		`/it'\''s $(mine)' --output exported`:            errorOf(pipeline.LoadEmbedder(odd)),
	} {
		assert.ErrorContains(t, err, want)
	}
}
