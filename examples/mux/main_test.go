package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestBothRoutesShareTheModel(t *testing.T) {
	embedder, err := pipeline.LoadEmbedder("../../pipeline/testdata/bert")
	require.NoError(t, err)
	defer embedder.Close()
	mux, err := routes(embedder)
	require.NoError(t, err)
	ask := func(method, path, body string) string {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
		return answer.Body.String()
	}
	assert.Contains(t, ask(http.MethodPost, "/ai/v1/embeddings", `{"input": "Hello"}`), `"embedding":[`)
	assert.Equal(t, "1.000\n", ask(http.MethodGet, "/alike?a=cat&b=cat", ""))
	assert.EqualValues(t, 3, embedder.Stats().Inputs)
}
