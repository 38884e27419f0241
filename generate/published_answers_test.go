//go:build models

package generate_test

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
)

func smolLM2(t *testing.T) *generate.Generator {
	return open(t, must(hub.Fetch(t.Context(), "HuggingFaceTB/SmolLM2-360M-Instruct")), generate.WithPrecision(model.Int8))
}

type invoice struct {
	Number   string  `json:"invoice_number"`
	Vendor   string  `json:"vendor"`
	Total    float64 `json:"total"`
	Currency string  `json:"currency"`
}

// The invoices are made up. Each line has an invoice's four fields, and then its text.
func TestASmallModelFillsAStructFromEveryInvoice(t *testing.T) {
	g := smolLM2(t)
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/invoices.tsv")))), "\n")
	require.Len(t, lines, 30)
	want, got := make([]invoice, len(lines)), make([]invoice, len(lines))
	together(len(lines), func(i int) {
		cells := strings.Split(lines[i], "\t")
		want[i] = invoice{cells[0], cells[1], must(strconv.ParseFloat(cells[2], 64)), cells[3]}
		r := asking(cells[4])
		r.MaxTokens, r.CacheKey = 200, "invoices"
		var err error
		got[i], err = generate.Into[invoice](t.Context(), g, r)
		assert.NoError(t, err, cells[4])
	})
	right := 0
	for i := range want {
		if got[i] == want[i] {
			right++
		} else {
			t.Logf("%+v for %+v", got[i], want[i])
		}
	}
	t.Logf("%d are right in every field", right)
	assert.Greater(t, right, len(lines)/2, "answers that fit but say nothing true would be no use")
}

func TestASmallModelWithNoToolsInItsTemplateMakesTheRightCall(t *testing.T) {
	r := asking("What is the weather in Lisbon?")
	r.ToolChoice, r.MaxTokens = "required", 100
	r.Tools = []generate.Tool{{Name: "get_time", Description: "Returns the time."}, {
		Name: "get_weather", Description: "Returns the weather in a city.",
		Parameters: json.RawMessage(`{"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}`),
	}}
	made := must(smolLM2(t).Generate(t.Context(), r)).ToolCalls
	require.Len(t, made, 1)
	assert.Equal(t, "get_weather", made[0].Name)
	assert.JSONEq(t, `{"city": "Lisbon"}`, string(made[0].Arguments))
}
