package pipeline_test

import (
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// The checkpoints come from scripts/fixtures/towers.py.

// someImages returns images that all differ.
func someImages(count int) (images []image.Image) {
	noise := must(vision.Open(fixture("clip/image1.png")))
	for i := range count {
		images = append(images, must(vision.ResizeTo(noise, 5+i, 45-i, vision.Bilinear)))
	}
	return images
}

// reweighted returns a copy of a fixture, after change has edited its weights.
func reweighted(t *testing.T, name string, change func(weights map[string]*ndarray.NDArray)) string {
	dir := edited(t, name, "config.json", nil)
	path := filepath.Join(dir, "model.safetensors")
	weights := must(arrayio.Load(ndtest.NewManager(t), path))
	change(weights)
	require.NoError(t, arrayio.Save(path, weights))
	return dir
}

func without(prefix string) func(map[string]*ndarray.NDArray) {
	return func(weights map[string]*ndarray.NDArray) {
		maps.DeleteFunc(weights, func(name string, _ *ndarray.NDArray) bool { return strings.HasPrefix(name, prefix) })
	}
}

func TestEachEmbedderReadsOnlyItsOwnTower(t *testing.T) {
	for _, name := range []string{"clip", "siglip"} {
		want := reference.PipelineResults(t, fixture(name))
		texts, images := reweighted(t, name, without("vis")), reweighted(t, name, without("text_"))
		assertClose(t, want.Vectors, must(open(t, pipeline.LoadEmbedder, texts).Embed(t.Context(), want.Texts)), 1e-5)
		whole := must(open(t, pipeline.LoadImageEmbedder, fixture(name)).Embed(t.Context(), someImages(2)))
		assert.Equal(t, whole, must(open(t, pipeline.LoadImageEmbedder, images).Embed(t.Context(), someImages(2))))
		assert.ErrorContains(t, errorOf(pipeline.LoadImageEmbedder(texts)), "is missing")
		assert.ErrorContains(t, errorOf(pipeline.LoadEmbedder(images)), "is missing")
	}
}

func TestCLIPIsReadAsSentenceTransformersSavesIt(t *testing.T) {
	today := edited(t, "clip", "config.json", nil)
	require.NoError(t, os.Remove(filepath.Join(today, "preprocessor_config.json")))
	require.NoError(t, os.CopyFS(today, os.DirFS(fixture("clip_modules"))))
	matchPython(t, today, fixture("clip"), 1e-5)

	older := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(older, "0_CLIPModel"), os.DirFS(fixture("clip"))))
	list := func(modules string) {
		const clip = `{"path": "0_CLIPModel", "type": "sentence_transformers.models.CLIPModel"}`
		require.NoError(t, os.WriteFile(filepath.Join(older, "modules.json"), []byte("["+clip+modules+"]"), 0o644))
	}
	list("")
	matchPython(t, older, fixture("clip"), 1e-5)

	list(`, {"path": "1_Normalize", "type": "sentence_transformers.models.Normalize"}`)
	vectors := must(open(t, pipeline.LoadImageEmbedder, older).Embed(t.Context(), someImages(1)))
	for _, vector := range append(vectors, must(open(t, pipeline.LoadEmbedder, older).Embed(t.Context(), []string{"a"}))...) {
		var squares float32
		for _, x := range vector {
			squares += x * x
		}
		assert.InDelta(t, 1, squares, 1e-6)
	}
}

func TestOlderFilesOfTheTowersGiveTheSameResults(t *testing.T) {
	type set = map[string]any
	const processor = "preprocessor_config.json"
	sizes := set{"hidden_size": 12, "intermediate_size": 12, "num_attention_heads": 3, "num_hidden_layers": 2, "image_size": 12, "patch_size": 5}
	unnamed := set{"image_processor_type": nil, "image_mean": nil, "image_std": nil, "resample": nil, "do_center_crop": nil}
	for _, c := range []struct {
		name, file string
		values     set
	}{
		{"clip", "config.json", set{"vision_config": set{"hidden_act": "relu"}, "vision_config_dict": sizes, "text_config_dict": null}},
		{"clip", processor, set{"image_processor_type": nil, "feature_extractor_type": "CLIPFeatureExtractor", "size": 14, "crop_size": 12}},
		{"clip", processor, unnamed},
		{"siglip", processor, unnamed},
		{"dinov2", processor, unnamed},
	} {
		matchPython(t, edited(t, c.name, c.file, c.values), fixture(c.name), 1e-5)
	}
	for name, prefix := range map[string]string{"siglip_text": "text_model.", "siglip_image": "vision_model."} {
		matchPython(t, reweighted(t, name, func(weights map[string]*ndarray.NDArray) {
			for _, name := range slices.Collect(maps.Keys(weights)) {
				weight := weights[name]
				delete(weights, name)
				weights[prefix+strings.TrimPrefix(name, prefix)] = weight
			}
		}), fixture(name), 1e-5)
	}
}

func TestAnImagesVectorDoesNotDependOnItsNeighbours(t *testing.T) {
	images := someImages(40)
	for _, name := range []string{"clip", "siglip", "dinov2", "dinov2_classifier", "clip_classifier", "vit_classifier", "resnet"} {
		e := open(t, pipeline.LoadImageEmbedder, fixture(name))
		together := must(e.Embed(t.Context(), images))
		for _, i := range []int{0, 17, 39} {
			assert.Equal(t, together[i], must(e.Embed(t.Context(), images[i:i+1]))[0], name)
		}
		assert.NotEqual(t, together[0], together[1], name)
		short := open(t, pipeline.LoadImageEmbedder, fixture(name), pipeline.WithDimensions(2))
		assert.Equal(t, together[0][:2], must(short.Embed(t.Context(), images[:1]))[0], name)
	}
}

func TestATowerThatCannotWorkSaysWhy(t *testing.T) {
	type set = map[string]any
	config := func(name string, values set) string { return edited(t, name, "config.json", values) }
	for want, err := range map[string]error{
		"is for pipeline.LoadEmbedder":        errorOf(pipeline.LoadImageEmbedder(fixture("clip_text"))),
		"is for pipeline.LoadImageEmbedder":   errorOf(pipeline.LoadEmbedder(fixture("dinov2"))),
		"needs a model ForImageClassif":       errorOf(pipeline.LoadImageClassifier(fixture("clip"))),
		"does not pool an image's patches":    errorOf(pipeline.LoadImageEmbedder(config("siglip_image", set{"vision_use_head": false}))),
		`no use for the weight "encoder.laye`: errorOf(pipeline.LoadImageEmbedder(config("clip_image", set{"num_hidden_layers": 1}))),
		`"text_projection.weight" is missing`: errorOf(pipeline.LoadEmbedder(reweighted(t, "clip", without("text_projection")))),
		"has no pad_token":                    errorOf(pipeline.LoadEmbedder(edited(t, "siglip", "tokenizer_config.json", set{"pad_token": nil}))),
		"vectors have 6":                      errorOf(pipeline.LoadImageEmbedder(fixture("clip"), pipeline.WithDimensions(7))),
		"do not apply to images":              errorOf(pipeline.LoadImageEmbedder(fixture("clip"), pipeline.WithMaxTokens(7))),
	} {
		assert.ErrorContains(t, err, want)
	}
}
