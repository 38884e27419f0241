//go:build models

package pipeline_test

import (
	"math"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestPublishedCheckpointsMatchPython(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	for _, name := range []string{
		"sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2", "cross-encoder/ms-marco-MiniLM-L6-v2",
		"dslim/bert-base-NER", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "FacebookAI/xlm-roberta-base",
		"answerdotai/ModernBERT-base", "google/vit-base-patch16-224", "microsoft/resnet-50",
		"distilbert/distilbert-base-cased-distilled-squad", "distilbert/distilbert-base-uncased",
	} {
		t.Run(path.Base(name), func(t *testing.T) {
			dir := must(hub.Fetch(t.Context(), name))
			matchPython(t, dir, testenv.Models(t, "export/pipelines", strings.Split(name, "/")...), 1e-4)
		})
	}
}

func TestDINOv2MatchesPython(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	// Its vectors have numbers of up to about 10, so this holds each within 1e-4.
	matchPython(t, must(hub.Fetch(t.Context(), "facebook/dinov2-small")), testenv.Models(t, "export/pipelines", "facebook", "dinov2-small"), 1e-5)
}

func TestInt8KeepsEveryVector(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	for name, floor := range map[string]float64{
		"sentence-transformers/all-MiniLM-L6-v2": 0.995, "sentence-transformers/all-mpnet-base-v2": 0.995, "answerdotai/ModernBERT-base": 0.99,
	} {
		want := reference.PipelineResults(t, testenv.Models(t, "export/pipelines", strings.Split(name, "/")...))
		e := open(t, pipeline.LoadEmbedder, must(hub.Fetch(t.Context(), name)), pipeline.WithPrecision(model.Int8))
		require.NotEmpty(t, want.Vectors, name)
		least := 1.0
		for i, got := range must(e.Embed(t.Context(), want.Texts)) {
			var both, ours, theirs float64
			for j, x := range want.Vectors[i] {
				both, ours, theirs = both+float64(x*got[j]), ours+float64(got[j]*got[j]), theirs+float64(x*x)
			}
			cosine := both / math.Sqrt(ours*theirs)
			assert.GreaterOrEqual(t, cosine, floor, "%s: %.40q", name, want.Texts[i])
			least = min(least, cosine)
		}
		t.Logf("%s: least cosine %.5f", name, least)
	}
}

func TestAProgramThatWasExportedByHandIsTheFoldersNetwork(t *testing.T) {
	names := []string{"albert", "bert", "mpnet", "distilbert_classifier", "roberta_tagger", "bert_answers", "resnet_classifier"}
	root := testenv.Models(t, "export/by_hand", names...)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(root, name)
			require.FileExists(t, filepath.Join(dir, "model.pt2"))
			matchPython(t, dir, dir, 1e-5)
		})
	}
}
