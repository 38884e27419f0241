//go:build models

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestTheAnswerComesFromTheTool(t *testing.T) {
	dir, err := hub.Fetch(t.Context(), "HuggingFaceTB/SmolLM2-1.7B-Instruct")
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, ask(t.Context(), &out, dir, "How many bolts are in stock?"))
	assert.Regexp(t, `^count_stock \{.*"bolts"\}: 412 bolts are in stock.\n".*412.*"\n$`, out.String())
}
