package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheFrameworkStreamsTheModelsAnswer(t *testing.T) {
	const dir = "../../generate/testdata/checkpoints/llama"
	var out strings.Builder
	require.NoError(t, ask(t.Context(), &out, dir, "Hello"))
	g, err := generate.Load(dir)
	require.NoError(t, err)
	defer g.Close()
	want, err := g.Generate(t.Context(), generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello"}}, MaxTokens: 200})
	require.NoError(t, err)
	require.NotEmpty(t, want.Text)
	assert.Equal(t, want.Text, out.String())
}
