package pipeline_test

import (
	"encoding/json"
	"image"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// The folders in testdata come from scripts/fixtures/checkpoints.py.

func TestMain(m *testing.M) { testenv.Main(m) }

func fixture(name string) string { return filepath.Join("testdata", name) }

// open loads a pipeline that closes with the test.
func open[P io.Closer](t testing.TB, load func(string, ...pipeline.Option) (P, error), dir string, options ...pipeline.Option) P {
	t.Helper()
	p, err := load(dir, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assertClose(t *testing.T, want, got [][]float32, tolerance float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.Len(t, got[i], len(want[i]))
		assert.InDeltaSlice(t, want[i], got[i], tolerance, "input %d", i)
	}
}

func assertLabels(t *testing.T, want, got [][]pipeline.Label, tolerance float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.Len(t, got[i], len(want[i]))
		assert.Equal(t, want[i][0].Name, got[i][0].Name, "input %d", i)
		for rank, label := range want[i] {
			// Labels with nearly one score may change places.
			assert.InDelta(t, label.Score, got[i][rank].Score, tolerance, "input %d", i)
			assert.True(t, slices.ContainsFunc(got[i], func(l pipeline.Label) bool {
				return l.Name == label.Name && math.Abs(float64(l.Score-label.Score)) <= tolerance
			}), "input %d: %v", i, label)
		}
	}
}

func assertAnswers(t *testing.T, want, got []pipeline.Answer, tolerance float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, answer := range want {
		assert.InDelta(t, answer.Score, got[i].Score, tolerance, "input %d", i)
		answer.Score = got[i].Score
		assert.Equal(t, answer, got[i], "input %d", i)
	}
}

// assertObjects takes the tolerance of a box as a share of its image.
func assertObjects(t *testing.T, images []image.Image, want, got [][]pipeline.Object, tolerance float64) {
	t.Helper()
	require.NotEmpty(t, slices.Concat(want...))
	require.Len(t, got, len(want))
	for i := range want {
		require.Len(t, got[i], len(want[i]), "image %d", i)
		pixels := float64(max(images[i].Bounds().Dx(), images[i].Bounds().Dy()))
		for rank, object := range want[i] {
			// Objects with nearly one score may change places.
			assert.InDelta(t, object.Score, got[i][rank].Score, tolerance, "image %d", i)
			assert.True(t, slices.ContainsFunc(got[i], func(o pipeline.Object) bool {
				near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance*pixels }
				return o.Label == object.Label && math.Abs(float64(o.Score-object.Score)) <= tolerance && slices.EqualFunc(o.Box[:], object.Box[:], near)
			}), "image %d: %v", i, object)
		}
	}
}

// dense fills in the zeros, since a weight that is nearly 0 may be left out on one side only.
func dense(t *testing.T, vectors []pipeline.SparseVector, size int) (all [][]float32) {
	for _, v := range vectors {
		assert.IsIncreasing(t, v.Indices)
		assert.NotContains(t, v.Values, float32(0))
		row := make([]float32, size)
		for k, index := range v.Indices {
			row[index] = v.Values[k]
		}
		all = append(all, row)
	}
	return all
}

// matchPython runs the checkpoint in dir through each pipeline that has results in another folder.
func matchPython(t *testing.T, dir, results string, tolerance float64) {
	want, ctx := reference.PipelineResults(t, results), t.Context()
	var images []image.Image
	for _, name := range want.Images {
		images = append(images, must(vision.Open(filepath.Join(results, name))))
	}
	if want.ImageVectors != nil {
		e := open(t, pipeline.LoadImageEmbedder, dir)
		all := slices.Concat(want.ImageVectors...) // They are not normalised, so the tolerance is a share of the largest.
		assertClose(t, want.ImageVectors, must(e.Embed(ctx, images)), tolerance*float64(max(slices.Max(all), -slices.Min(all))))
		assert.Equal(t, len(want.ImageVectors[0]), e.Dimensions())
	}
	switch {
	case want.Vectors != nil:
		e := open(t, pipeline.LoadEmbedder, dir)
		assertClose(t, want.Vectors, must(e.Embed(ctx, want.Texts)), tolerance)
		assert.Equal(t, len(want.Vectors[0]), e.Dimensions())
		if want.Queries != nil {
			assertClose(t, want.Queries, must(e.EmbedQueries(ctx, want.Texts)), tolerance)
			assertClose(t, want.Documents, must(e.EmbedDocuments(ctx, want.Texts)), tolerance)
		}
	case want.Sparse != nil:
	case want.Answers != nil:
		assertAnswers(t, want.Answers, must(open(t, pipeline.LoadAnswerer, dir).Answer(ctx, want.Query, want.Texts)), tolerance)
		orNone := open(t, pipeline.LoadAnswerer, dir, pipeline.WithEmptyAnswers())
		assertAnswers(t, want.AnswersOrNone, must(orNone.Answer(ctx, want.Query, want.Texts)), tolerance)
	case want.Entities != nil:
		got := must(open(t, pipeline.LoadTagger, dir).Tag(ctx, want.Texts))
		require.NotEmpty(t, slices.Concat(want.Entities...))
		for i, entities := range want.Entities {
			require.Len(t, got[i], len(entities), want.Texts[i])
			for j, entity := range entities {
				assert.InDelta(t, entity.Score, got[i][j].Score, tolerance)
				entity.Score = got[i][j].Score
				assert.Equal(t, entity, got[i][j])
			}
		}
	case want.ImageVectors != nil:
	case want.Objects != nil:
		var options []pipeline.Option
		if want.Threshold != 0.5 {
			options = append(options, pipeline.WithThreshold(want.Threshold))
		}
		assertObjects(t, images, want.Objects, must(open(t, pipeline.LoadDetector, dir, options...).Detect(ctx, images)), tolerance)
	case want.Images != nil:
		assertLabels(t, want.Labels, must(open(t, pipeline.LoadImageClassifier, dir).Classify(ctx, images)), tolerance)
	default:
		require.NotEmpty(t, want.Labels)
		assertLabels(t, want.Labels, must(open(t, pipeline.LoadClassifier, dir).Classify(ctx, want.Texts)), tolerance)
	}
	if want.Sparse != nil {
		e := open(t, pipeline.LoadSparseEmbedder, dir)
		// A weight that is a sum comes near 100, where float32 has steps of 8e-6.
		assertClose(t, dense(t, want.Sparse, e.Dimensions()), dense(t, must(e.Embed(ctx, want.Texts)), e.Dimensions()), 1e-4)
	}
	if z := want.ZeroShot; z != nil {
		together := open(t, pipeline.LoadZeroShotClassifier, dir)
		assertLabels(t, z.Together, must(together.Classify(ctx, want.Texts, z.Candidates)), tolerance)
		assertLabels(t, z.Single, must(together.Classify(ctx, want.Texts, z.Candidates[:1])), tolerance)
		apart := open(t, pipeline.LoadZeroShotClassifier, dir, pipeline.WithMultiLabel(), pipeline.WithHypothesis(z.Hypothesis))
		assertLabels(t, z.Apart, must(apart.Classify(ctx, want.Texts, z.Candidates)), tolerance)
	}
	if want.Scores != nil {
		scores := must(open(t, pipeline.LoadReranker, dir).Score(ctx, want.Query, want.Texts))
		assertClose(t, [][]float32{want.Scores}, [][]float32{scores}, tolerance)
	}
}

func TestEveryFamilyMatchesPython(t *testing.T) {
	paths := must(filepath.Glob(fixture("*/want.json")))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		if dir := filepath.Dir(path); dir != fixture("albert") {
			t.Run(filepath.Base(dir), func(t *testing.T) { matchPython(t, dir, dir, 1e-5) })
		}
	}
}

func TestEveryFamilyMatchesPythonOnOtherCPUs(t *testing.T) {
	for _, capability := range []string{"avx2", "default"} {
		t.Run(capability, func(t *testing.T) {
			if testenv.ChildWithCapability(t, capability) {
				for _, name := range []string{"bert", "mpnet", "modernbert_classifier", "resnet_classifier", "deberta_convolved", "siglip"} {
					matchPython(t, fixture(name), fixture(name), 1e-5)
				}
			}
		})
	}
}

// edited returns a copy of a fixture, in which one JSON file has other values. A nil one is left out.
func edited(t *testing.T, name, file string, values map[string]any) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(fixture(name))))
	var settings map[string]any
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, file))), &settings))
	maps.Copy(settings, values)
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), must(json.Marshal(settings)), 0o644))
	return dir
}

func errorOf[P any](_ P, err error) error { return err }

func TestALoadThatCannotWorkSaysWhy(t *testing.T) {
	type set = map[string]any
	e := must(engine.Get())
	before := e.Stats().Models
	for want, err := range map[string]error{
		"call hub.Fetch":                          errorOf(pipeline.LoadEmbedder("owner/name")),
		"this is a file":                          errorOf(pipeline.LoadTagger(fixture("bert/config.json"))),
		"has no config.json":                      errorOf(pipeline.LoadEmbedder(t.TempDir())),
		"ndtorch export testdata/albert --output": errorOf(pipeline.LoadEmbedder(fixture("albert"))),
		"needs a model ForTokenClassif":           errorOf(pipeline.LoadTagger(fixture("bert"))),
		"needs a model ForImageClassif":           errorOf(pipeline.LoadImageClassifier(fixture("bert"))),
		"gives 3 scores":                          errorOf(pipeline.LoadReranker(fixture("xlmr_classifier"))),
		"these pipelines: Embedder":               errorOf(pipeline.LoadTagger(fixture("bert_tagger"), pipeline.WithDimensions(2))),
		"do not apply to images":                  errorOf(pipeline.LoadImageClassifier(fixture("vit_classifier"), pipeline.WithMaxTokens(2))),
		"vectors have 6":                          errorOf(pipeline.LoadEmbedder(fixture("bert"), pipeline.WithDimensions(7))),
		"takes from 1 to 160":                     errorOf(pipeline.LoadEmbedder(fixture("mpnet"), pipeline.WithMaxTokens(161))),
		"unknown precision":                       errorOf(pipeline.LoadEmbedder(fixture("bert"), pipeline.WithPrecision("int3"))),
		"pooling mode median":                     errorOf(pipeline.LoadEmbedder(edited(t, "bert", "1_Pooling/config.json", set{"pooling_mode": "median"}))),
		"activation my.Tanh":                      errorOf(pipeline.LoadEmbedder(edited(t, "bert", "2_Dense/config.json", set{"activation_function": "my.Tanh"}))),
		`"linear.weight" has the shape [6, 48]`:   errorOf(pipeline.LoadEmbedder(edited(t, "bert", "2_Dense/config.json", set{"out_features": 5}))),
		"sets query_length":                       errorOf(pipeline.LoadEmbedder(edited(t, "bert", "sentence_bert_config.json", set{"query_length": 8}))),
		"truncation_side":                         errorOf(pipeline.LoadEmbedder(edited(t, "bert", "tokenizer_config.json", set{"truncation_side": "top"}))),
		"resample = 1":                            errorOf(pipeline.LoadImageClassifier(edited(t, "vit_classifier", "preprocessor_config.json", set{"resample": 1}))),
		`processor "LevitImageProcessor"`: errorOf(pipeline.LoadImageClassifier(
			edited(t, "vit_classifier", "preprocessor_config.json", set{"image_processor_type": "LevitImageProcessor"}))),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, e.Stats().Models)
}

func TestOlderPreprocessorFilesGiveTheSameResults(t *testing.T) {
	for name, values := range map[string]map[string]any{
		"vit_classifier":    {"image_processor_type": nil, "size": 12, "resample": nil, "image_std": 0.5},
		"resnet_classifier": {"image_processor_type": nil, "feature_extractor_type": "ConvNextFeatureExtractor", "size": 17},
	} {
		matchPython(t, edited(t, name, "preprocessor_config.json", values), fixture(name), 1e-5)
	}
}

func TestOtherSpellingsOfAModernBERTGiveTheSameResults(t *testing.T) {
	const name = "modernbert_classifier"
	values := map[string]any{"position_embedding_type": "sans_pos", "local_attention": 128, "sliding_window": 3}
	matchPython(t, edited(t, name, "config.json", values), fixture(name), 1e-5)
}

func TestAWrongPipelineNamesTheRightOne(t *testing.T) {
	for want, err := range map[string]error{
		"pipeline.LoadEmbedder (--task embed)": errorOf(pipeline.LoadTagger(fixture("bert"))),
		"pipeline.LoadClassifier":              errorOf(pipeline.LoadReranker(fixture("xlmr_classifier"))),
		"pipeline.LoadTagger":                  errorOf(pipeline.LoadImageClassifier(fixture("bert_tagger"))),
		"pipeline.LoadImageClassifier":         errorOf(pipeline.LoadEmbedder(fixture("vit_classifier"))),
		"generate.Load":                        errorOf(pipeline.LoadClassifier(fixture("gpt2_words"))),
	} {
		assert.ErrorContains(t, err, "this checkpoint is for "+want)
	}
	assert.NotContains(t, errorOf(pipeline.LoadEmbedder(fixture("bert"), pipeline.WithDimensions(7))).Error(), "is for")
}
