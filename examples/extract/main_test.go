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

func TestEachTextGivesItsInvoice(t *testing.T) {
	dir, err := hub.Fetch(t.Context(), "HuggingFaceTB/SmolLM2-360M-Instruct")
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, extract(t.Context(), &out, dir, []string{
		"Invoice 1042 from Harbor Tools, dated 2026-03-04. Total due: 310.50 EUR.",
		"Atlas Storage, unit 12, three months. Invoice 8008. Amount: 240 USD.",
	}))
	assert.Equal(t, `"1042" from "Harbor Tools": 310.50 in "EUR"
"8008" from "Atlas Storage": 240.00 in "USD"
`, out.String())
}
