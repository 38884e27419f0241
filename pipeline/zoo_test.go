//go:build models && zoo

package pipeline_test

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestBARTClassifiesWithAnyLabelsAsPythonDoes(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	matchPython(t, must(hub.Fetch(t.Context(), "facebook/bart-large-mnli")), testenv.Models(t, "export/pipelines", "facebook", "bart-large-mnli"), 1e-4)
}

func TestLargerModelsHearRealSpeechInEveryPrecision(t *testing.T) {
	for _, name := range []string{"openai/whisper-base", "facebook/wav2vec2-base-960h"} {
		t.Run(path.Base(name), func(t *testing.T) {
			hearRealSpeechAsPython(t, name)
			samples, _ := recorded(t, "austen0")
			dir := must(hub.Fetch(t.Context(), name))
			want := transcribe(t, open(t, pipeline.LoadTranscriber, dir), clipOf(samples)).Text
			for _, precision := range []model.Precision{model.Int8, model.Int4} {
				got := transcribe(t, open(t, pipeline.LoadTranscriber, dir, pipeline.WithPrecision(precision)), clipOf(samples)).Text
				assert.Less(t, reference.WordErrorRate(want, got), 0.1, "%s: %s", precision, got) // two of its 22 words
			}
		})
	}
}
