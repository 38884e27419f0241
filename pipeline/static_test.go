package pipeline_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestStaticFoldersAsTheyArePublished(t *testing.T) {
	// model2vec's own download leaves out the list of modules, and its older configs name a type.
	for _, values := range []map[string]any{nil, {"model_type": "model2vec", "architectures": []string{"StaticModel"}, "embedding_dtype": nil}} {
		dir := edited(t, "static_model2vec", "config.json", values)
		matchPython(t, dir, dir, 1e-5)
		require.NoError(t, os.Remove(filepath.Join(dir, "modules.json")))
		matchPython(t, dir, dir, 1e-5)
	}

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "0_StaticEmbedding"), os.DirFS(fixture("static_left"))))
	const modules = `[{"path": "0_StaticEmbedding", "type": "sentence_transformers.models.StaticEmbedding"}]`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "modules.json"), []byte(modules), 0o600))
	matchPython(t, dir, fixture("static_left"), 1e-5)
}

func TestAStaticEmbedderKeepsTheOrderOfManyBatches(t *testing.T) {
	var cut []int
	e := open(t, pipeline.LoadEmbedder, fixture("static_model2vec"), pipeline.WithDimensions(4), pipeline.WithPrecision(model.Int8),
		pipeline.OnTruncation(func(_ context.Context, i int) { cut = append(cut, i) }))
	texts := manyTexts(3000)
	texts[2500] = "the" + strings.Repeat(" ", 500) + "cat" // It has few tokens, and too many characters.
	vectors := must(e.Embed(t.Context(), texts))
	assert.Contains(t, cut, 2500)
	assert.Greater(t, e.Stats().Batches, int64(5))
	assert.EqualValues(t, len(texts), e.Stats().Inputs)
	whole := open(t, pipeline.LoadEmbedder, fixture("static_model2vec"))
	for i := 0; i < len(texts); i += 97 {
		assert.Equal(t, must(whole.Embed(t.Context(), texts[i:i+1]))[0][:4], vectors[i])
	}
	texts[2999] += strings.Repeat(" ", 500) + "\xff"
	assert.Regexp(t, "text 2999: .*UTF-8", errorOf(e.Embed(t.Context(), texts)))
}

func TestAStaticFolderThatCannotWorkSaysWhy(t *testing.T) {
	const name = "static_model2vec"
	replaced := func(file, from string) string {
		dir := edited(t, name, "config.json", nil)
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), must(os.ReadFile(fixture(from+"/"+file))), 0o600))
		return dir
	}
	for want, err := range map[string]error{
		"is for pipeline.LoadEmbedder": errorOf(pipeline.LoadClassifier(fixture(name))),
		"no layers to adapt":           errorOf(pipeline.LoadEmbedder(fixture(name), pipeline.WithAdapter("lora"))),
		"takes from 1 to":              errorOf(pipeline.LoadEmbedder(fixture(name), pipeline.WithMaxTokens(0))),
		"unknown precision":            errorOf(pipeline.LoadEmbedder(fixture(name), pipeline.WithPrecision("int3"))),
		"max_length to -1":             errorOf(pipeline.LoadEmbedder(edited(t, name, "config.json", map[string]any{"max_length": -1}))),
		"have vectors for 62":          errorOf(pipeline.LoadEmbedder(replaced("tokenizer.json", "static_halves"))),
		"no matrix named":              errorOf(pipeline.LoadEmbedder(replaced("model.safetensors", "bert"))),
	} {
		assert.ErrorContains(t, err, want)
	}
}
