package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheBestParagraphComesFirst(t *testing.T) {
	fixtures := filepath.Join(testenv.Root(), "pipeline", "testdata")
	embedder, reranker := filepath.Join(fixtures, "bert"), filepath.Join(fixtures, "bert_reranker")
	want := reference.PipelineResults(t, reranker)
	texts, scores := want.Texts[2:], want.Scores[2:] // The second is empty.
	folder := t.TempDir()
	var out strings.Builder
	require.ErrorContains(t, search(t.Context(), &out, embedder, reranker, folder, want.Query), "has no text")

	first := slices.Index(scores, slices.Max(scores))
	for _, gap := range []string{"\n\n", "\r\n\r\n", "\r\r"} {
		out.Reset()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "notes.TXT"), []byte("\ufeff"+strings.Join(texts, gap)), 0o644))
		require.NoError(t, search(t.Context(), &out, embedder, reranker, folder, want.Query))
		assert.True(t, strings.HasPrefix(out.String(), fmt.Sprintf("%.2f \"notes.TXT\"\n%.300q\n", scores[first], texts[first])), out.String())
	}
}

func TestTheEndOfALongParagraphIsSearchedToo(t *testing.T) {
	embedder, err := pipeline.LoadEmbedder(filepath.Join(testenv.Root(), "pipeline", "testdata", "bert"), pipeline.WithoutTruncation())
	require.NoError(t, err)
	defer embedder.Close()
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "long.md"), []byte(strings.Repeat("The cat sat.\n", 100)+"The end."), 0o644))
	found, err := readParagraphs(folder, embedder)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(found[len(found)-1].text, "The end."))
	_, err = embedder.EmbedDocuments(t.Context(), texts(found))
	assert.NoError(t, err)
}
