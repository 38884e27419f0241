package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDemoIsAsAccurateAsPython(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 256, 2))
	assert.Contains(t, out.String(), "(353 of 360 digits") // as train.py prints
	assert.Contains(t, out.String(), "720 calls from 256 goroutines")
}
