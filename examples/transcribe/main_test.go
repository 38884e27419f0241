//go:build models

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestASentenceIsPrintedWithItsTime(t *testing.T) {
	var out strings.Builder
	path := filepath.Join(testenv.Models(t, "export/recordings"), "austen4.wav")
	require.NoError(t, transcribe(t.Context(), &out, "openai/whisper-base", path))
	assert.Equal(t, "0s\tHe might even have been made amiable himself.\n", out.String())
}
