package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestZeroShotFindsEntailmentByName(t *testing.T) {
	type set = map[string]any
	const name = "bert_entailment"
	want := reference.PipelineResults(t, fixture(name))
	for _, values := range []set{{"label2id": nil}, {"label2id": set{"LABEL_0": 0, "LABEL_1": 1}}, {"label2id": set{"entailment": "1"}},
		{"id2label": set{"0": "not_entailment", "1": "b", "2": "c"}}} {
		z := open(t, pipeline.LoadZeroShotClassifier, edited(t, name, "config.json", values))
		assertLabels(t, want.ZeroShot.Together, must(z.Classify(t.Context(), want.Texts, want.ZeroShot.Candidates)), 1e-5)
	}
	assert.ErrorContains(t, errorOf(pipeline.LoadZeroShotClassifier(fixture("xlmr_classifier"))),
		`pipeline.LoadClassifier (--task classify): the labels are sad, calm, glad, and this needs one named "entailment"`)
	assert.ErrorContains(t, errorOf(pipeline.LoadZeroShotClassifier(edited(t, name, "config.json", set{"label2id": set{"entailment": 3}}))), "the model gives 3")
}

func TestZeroShotRefusesLabelsThatItCannotUse(t *testing.T) {
	dir, texts := fixture("bert_entailment"), []string{"cat"}
	z := open(t, pipeline.LoadZeroShotClassifier, dir)
	assert.ErrorContains(t, errorOf(z.Classify(t.Context(), texts, nil)), "no labels")
	assert.Regexp(t, "label 1: .*UTF-8", errorOf(z.Classify(t.Context(), texts, []string{"a", "\xff"})))
	assert.ErrorIs(t, errorOf(z.Classify(t.Context(), texts, []string{strings.Repeat("in ", 160)})), pipeline.ErrTooLong)
	assert.Equal(t, "{} %s", must(z.Classify(t.Context(), texts, []string{"{} %s"}))[0][0].Name)
	assert.ErrorContains(t, errorOf(pipeline.LoadZeroShotClassifier(dir, pipeline.WithHypothesis("It is %s."))), "has no {}")
	assert.ErrorContains(t, errorOf(pipeline.LoadZeroShotClassifier(dir, pipeline.WithMaxTokens(4))), "no room")
	assert.ErrorContains(t, errorOf(pipeline.LoadClassifier(dir, pipeline.WithMultiLabel())), "only for these pipelines: ZeroShotClassifier")
}

func TestALongQuestionIsCut(t *testing.T) {
	dir, question, texts := fixture("bert_answers"), strings.Repeat("in ", 500), manyTexts(40)[4:6]
	a := open(t, pipeline.LoadAnswerer, dir)
	// Half of 160 tokens, less three special ones.
	assert.Equal(t, must(a.Answer(t.Context(), question[:78*3], texts)), must(a.Answer(t.Context(), question, texts)))
	assert.EqualValues(t, 2, a.Stats().Truncated)
	_, err := open(t, pipeline.LoadAnswerer, dir, pipeline.WithoutTruncation()).Answer(t.Context(), question, texts)
	require.ErrorIs(t, err, pipeline.ErrTooLong)
	assert.ErrorContains(t, err, "the question has more than 78 tokens")
	assert.ErrorContains(t, errorOf(a.Answer(t.Context(), "\xff", texts)), "the question is not valid UTF-8")
}

func TestASparseEmbedderRefusesWhatItLacks(t *testing.T) {
	type set = map[string]any
	const pooling = "1_SpladePooling/config.json"
	partial := edited(t, "bert_sparse", pooling, nil)
	require.NoError(t, os.Remove(filepath.Join(partial, pooling)))
	for want, dir := range map[string]string{
		`pooling strategy "mean"`:      edited(t, "bert_sparse", pooling, set{"pooling_strategy": "mean"}),
		`activation "gelu"`:            edited(t, "bert_sparse", pooling, set{"activation_function": "gelu"}),
		pooling + " is missing":        partial,
		"is for pipeline.LoadEmbedder": fixture("bert"),
		"is for pipeline.LoadAnswerer": fixture("bert_answers"),
	} {
		assert.ErrorContains(t, errorOf(pipeline.LoadSparseEmbedder(dir)), want)
	}
}
