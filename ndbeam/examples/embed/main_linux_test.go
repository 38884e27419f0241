package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndbeam/internal/prismtest"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestMain(m *testing.M) {
	beam.Init()
	testenv.Main(m)
}

func TestTheOutputIsNeverAnInput(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("docs", 0o700))
	require.NoError(t, os.WriteFile("docs/0.parquet", nil, 0o600))
	require.NoError(t, os.Symlink("docs/0.parquet", "link.parquet"))
	for _, output := range []string{"docs/0.parquet", "./docs/new.parquet", "link.parquet"} {
		assert.Error(t, checkOutput("docs/*.parquet", output), output)
	}
	assert.NoError(t, checkOutput("docs/*.parquet", "vectors.parquet"))
}

func TestFromParquetToParquetOnPrism(t *testing.T) {
	if !prismtest.Isolated(t) {
		return
	}
	type row struct {
		Other float64 `parquet:"other"`
		Text  string  `parquet:"text"`
		ID    int64   `parquet:"id"`
	}
	dir, checkpoint := t.TempDir(), filepath.Join(testenv.Root(), "pipeline", "testdata", "bert")
	var texts []string
	for part := range 3 {
		rows := make([]row, 50)
		for i := range rows {
			rows[i] = row{ID: int64(len(texts)), Text: fmt.Sprintf("the text %d of part %d", i, part)}
			texts = append(texts, rows[i].Text)
		}
		require.NoError(t, parquet.WriteFile(filepath.Join(dir, fmt.Sprintf("part-%d.parquet", part)), rows))
	}
	output := filepath.Join(dir, "vectors.parquet")
	_, err := prism.Execute(t.Context(), build(checkpoint, filepath.Join(dir, "part-*.parquet"), output))
	require.NoError(t, err)

	embedder, err := pipeline.LoadEmbedder(checkpoint)
	require.NoError(t, err)
	defer embedder.Close()
	want, err := embedder.Embed(t.Context(), texts)
	require.NoError(t, err)
	got, err := parquet.ReadFile[vector](output)
	require.NoError(t, err)
	require.Len(t, got, len(texts))
	for _, v := range got {
		id, err := strconv.Atoi(v.ID)
		require.NoError(t, err)
		require.NotNil(t, want[id], "%d came twice", id)
		assert.InDeltaSlice(t, want[id], v.Embedding, 1e-5)
		want[id] = nil
	}

	for name, content := range map[string]func(path string) error{
		"has no id or no text": func(path string) error { return parquet.WriteFile(path, []vector{{ID: "a"}}) },
		"is not text":          func(path string) error { return parquet.WriteFile(path, []document{{ID: new("\xff"), Text: new("a")}}) },
		"bad.parquet":          func(path string) error { return os.WriteFile(path, nil, 0o644) },
	} {
		require.NoError(t, content(filepath.Join(dir, "bad.parquet")))
		_, err = prism.Execute(t.Context(), build(checkpoint, filepath.Join(dir, "bad.parquet"), output))
		assert.ErrorContains(t, err, name)
	}
}
