package pipeline_test

import (
	"bytes"
	"embed"
	"encoding/binary"
	"encoding/json"
	"image"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/pipeline"
)

//go:embed testdata/gemma3_embedder
var embedded embed.FS

func TestACheckpointLoadsFromAnyFileSystem(t *testing.T) {
	want := reference.PipelineResults(t, fixture("gemma3_embedder"))
	t.Chdir(t.TempDir())
	e := open(t, pipeline.LoadEmbedder, "testdata/gemma3_embedder", pipeline.WithFS(embedded))
	assertClose(t, want.Queries, must(e.EmbedQueries(t.Context(), want.Texts)), 1e-5)
}

func TestAnAdapterGivesABareModelItsHead(t *testing.T) {
	const adapter = "model/testdata/adapters/new_head"
	want := reference.PipelineResults(t, filepath.Join("..", adapter))
	c := open(t, pipeline.LoadClassifier, "pipeline/testdata/bert", pipeline.WithFS(os.DirFS("..")), pipeline.WithAdapter(adapter))
	assertLabels(t, want.Labels, must(c.Classify(t.Context(), want.Texts)), 1e-5)
}

func TestAnAdaptersOwnModulesApply(t *testing.T) {
	adapter := t.TempDir()
	require.NoError(t, os.CopyFS(adapter, os.DirFS("../model/testdata/adapters/new_head")))
	assert.Equal(t, 6, open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithAdapter(adapter)).Dimensions())
	require.NoError(t, os.CopyFS(filepath.Join(adapter, "1_Pooling"), os.DirFS(fixture("mpnet/1_Pooling"))))
	require.NoError(t, os.WriteFile(filepath.Join(adapter, "modules.json"), must(os.ReadFile(fixture("mpnet/modules.json"))), 0o600))
	assert.Equal(t, 8, open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithAdapter(adapter)).Dimensions())
}

func TestAProcessorsOwnFileOverrulesThePreprocessors(t *testing.T) {
	const name = "vit_classifier"
	dir := edited(t, name, "preprocessor_config.json", map[string]any{"do_normalize": false})
	settings := map[string]json.RawMessage{"image_processor": must(os.ReadFile(fixture(name + "/preprocessor_config.json")))}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "processor_config.json"), must(json.Marshal(settings)), 0o600))
	matchPython(t, dir, fixture(name), 1e-5)
	require.NoError(t, os.Remove(filepath.Join(dir, "preprocessor_config.json")))
	matchPython(t, dir, fixture(name), 1e-5)
}

// withNaN returns a copy of a fixture, in which one row of a weight is NaN.
func withNaN(t *testing.T, name, weight string, row int) string {
	dir := edited(t, name, "config.json", nil)
	path := filepath.Join(dir, "model.safetensors")
	data := must(os.ReadFile(path))
	for _, a := range must(arrayfile.Index(bytes.NewReader(data), int64(len(data)))).Arrays {
		if a.Name == weight {
			stored := make([]byte, a.Data.Size)
			require.NoError(t, a.Data.ReadInto(stored, a.DType))
			binary.LittleEndian.PutUint32(data[bytes.Index(data, stored)+row*a.Row().Bytes():], math.Float32bits(float32(math.NaN())))
		}
	}
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return dir
}

func TestAResultThatIsNotANumberIsAnError(t *testing.T) {
	const table, z = "embeddings.word_embeddings.weight", 35 // the id of that letter
	texts, ctx := []string{"the cat", "a z", "the dog"}, t.Context()
	e := open(t, pipeline.LoadEmbedder, withNaN(t, "bert", table, z))
	for _, err := range []error{
		errorOf(e.Embed(ctx, texts)),
		errorOf(open(t, pipeline.LoadClassifier, withNaN(t, "distilbert_classifier", "distilbert."+table, z)).Classify(ctx, texts)),
		errorOf(open(t, pipeline.LoadReranker, withNaN(t, "bert_reranker", "bert."+table, z)).Score(ctx, "cat", texts)),
		errorOf(open(t, pipeline.LoadTagger, withNaN(t, "bert_tagger", "bert."+table, z)).Tag(ctx, texts)),
	} {
		assert.ErrorContains(t, err, "input 1: the model gave NaN")
	}
	assert.Equal(t, must(open(t, pipeline.LoadEmbedder, fixture("bert")).Embed(ctx, texts[2:])), must(e.Embed(ctx, texts[2:])))

	images := open(t, pipeline.LoadImageClassifier, withNaN(t, "vit_classifier", "classifier.weight", 0))
	assert.ErrorContains(t, errorOf(images.Classify(ctx, []image.Image{image.NewGray(image.Rect(0, 0, 2, 2))})), "input 0: the model gave NaN")
}

func TestANilPipelineIsAnError(t *testing.T) {
	var (
		e *pipeline.Embedder
		r *pipeline.Reranker
		c *pipeline.Classifier
		g *pipeline.Tagger
		i *pipeline.ImageClassifier
	)
	for _, p := range []interface {
		io.Closer
		Stats() pipeline.Stats
	}{e, r, c, g, i} {
		assert.ErrorContains(t, p.Close(), "nil or zero-value")
		assert.Zero(t, p.Stats())
	}
	ctx, texts := t.Context(), []string{"cat"}
	for _, err := range []error{
		errorOf(e.Embed(ctx, texts)), errorOf(e.EmbedQueries(ctx, texts)), errorOf(e.EmbedDocuments(ctx, texts)),
		errorOf(r.Score(ctx, "cat", texts)), errorOf(c.Classify(ctx, texts)), errorOf(g.Tag(ctx, texts)), errorOf(i.Classify(ctx, nil)),
	} {
		assert.ErrorContains(t, err, "nil or zero-value")
	}
	assert.Zero(t, e.Dimensions())
}
