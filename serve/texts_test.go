package serve_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
	"github.com/ndtorch/ndtorch/tokenizer"
)

var longText = strings.Repeat("the cat sat ", 300)

func fixture(name string) string { return filepath.Join("..", "pipeline", "testdata", name) }

func spell(value any) string { return string(must(json.Marshal(value))) }

func TestEmbeddingsAreTheEmbedders(t *testing.T) {
	r := newRig(t)
	texts := []string{"The cat sat.", "Où est la gare ?"}
	want, words := must(r.Embed.Embed(t.Context(), texts)), must(tokenizer.Load(fixture("bert")))
	var tokens [][]int
	for _, text := range texts {
		tokens = append(tokens, must(words.Encode(strings.ToLower(text))).IDs)
	}
	for _, input := range []any{texts, tokens} {
		got := r.ok(r.post(embedPath, `{"input": %s, "encoding_format": "float"}`, spell(input)))
		assert.Equal(t, want, [][]float32{got.Floats("data.0.embedding"), got.Floats("data.1.embedding")})
		assert.Equal(t, 1, got.Int("data.1.index"))
		assert.Equal(t, len(tokens[0])+len(tokens[1]), got.Int("usage.prompt_tokens"))
		assert.Equal(t, "embed", got.Text("model"))
	}
	for _, input := range []any{texts[0], tokens[0], tokens[0][1 : len(tokens[0])-1]} {
		got := r.ok(r.post(embedPath, `{"model": "embed", "input": %s, "encoding_format": "base64"}`, spell(input)))
		assert.Equal(t, must(binary.Append(nil, binary.LittleEndian, want[0])), must(base64.StdEncoding.DecodeString(got.Text("data.0.embedding"))))
	}
	short := r.ok(r.post(embedPath, `{"input": %q, "dimensions": 2}`, texts[0])).Floats("data.0.embedding")
	length := float32(math.Hypot(float64(want[0][0]), float64(want[0][1])))
	assert.InDeltaSlice(t, []float32{want[0][0] / length, want[0][1] / length}, short, 1e-6)

	r = r.with(serve.WithLimits(serve.Limits{Inputs: 2}))
	for fields, words := range map[string]string{
		`""`: `"input" is empty`, `[]`: `"input" is empty`, `[[]]`: "input[0]", `[999999]`: "no token 999999", `[-1]`: "no token -1", `["a", "b", "c"]`: "more than 2", `5`: "input",
		`"a", "dimensions": 9999`: "dimensions", `"a", "encoding_format": "int8"`: "encoding_format", `[5], "input_type": "query"`: "input_type",
	} {
		r.refused(r.post(embedPath, `{"input": %s}`, fields), http.StatusBadRequest, words)
	}
}

func TestALongTextIsCutOnlyOnRequest(t *testing.T) {
	r := newRig(t)
	for name, options := range map[string][]pipeline.Option{"bert": {pipeline.WithoutTruncation()}, "static_sentence": nil} {
		load := func(more ...pipeline.Option) *pipeline.Embedder {
			e := must(pipeline.LoadEmbedder(fixture(name), append(more, pipeline.WithMaxTokens(20), pipeline.WithPrompts("q ", "d "))...))
			t.Cleanup(func() { assert.NoError(t, e.Close()) })
			return e
		}
		r, cutter := r.with(serve.WithEmbedder(name, load(options...))), load()
		var without []tokenizer.Option
		if name != "bert" {
			without = append(without, tokenizer.WithoutSpecialTokens())
		}
		for _, input := range []any{longText, must(must(tokenizer.Load(fixture(name))).Encode(longText, without...)).IDs} {
			refusal := r.post(embedPath, `{"model": %q, "input": %s}`, name, spell(input))
			r.refused(refusal, http.StatusBadRequest, `more than 20 tokens`)
			assert.Contains(t, refusal.Body, "truncate")
			got := r.ok(r.post(embedPath, `{"model": %q, "input": %s, "truncate": true}`, name, spell(input)))
			assert.Equal(t, must(cutter.Embed(t.Context(), []string{longText}))[0], got.Floats("data.0.embedding"), name)
			assert.Equal(t, 20, got.Int("usage.total_tokens"), name)
		}
		query := r.ok(r.post(embedPath, `{"model": %q, "input": "cat", "input_type": "query"}`, name))
		assert.Equal(t, must(cutter.EmbedQueries(t.Context(), []string{"cat"}))[0], query.Floats("data.0.embedding"))
	}
}

func TestRerankingPutsTheBestFirst(t *testing.T) {
	r := newRig(t)
	documents := []string{"On Tuesday.", "In France.", longText, "No."}
	scores := must(r.Rerank.Score(t.Context(), "Where?", documents))
	best := slices.Sorted(slices.Values(scores))
	slices.Reverse(best)
	check := func(got served.JSON, count int) {
		require.Len(t, got.List("results"), count)
		for i, result := range got.List("results") {
			assert.Equal(t, best[i], result.Float("relevance_score"))
			assert.Equal(t, best[i], scores[result.Int("index")])
		}
	}
	all := r.ok(r.post(rerankPath, `{"query": "Where?", "documents": %s, "top_n": 9}`, spell(documents)))
	check(all, 4)
	assert.Empty(t, all.At("results.0.document").String())
	assert.Equal(t, r.Rerank.Stats().Tokens, 2*int64(all.Int("usage.total_tokens")))

	mixed := []any{documents[0], map[string]string{"text": documents[1]}, documents[2], documents[3]}
	two := r.ok(r.post("/v2/rerank", `{"query": "Where?", "documents": %s, "top_n": 2, "return_documents": true}`, spell(mixed)))
	check(two, 2)
	assert.Equal(t, documents[two.Int("results.1.index")], two.Text("results.1.document.text"))
	for fields, words := range map[string]string{
		spell(documents) + `, "truncation": false`: "text 2", `[]`: "documents", `[{"image": "http://a.invalid"}]`: "documents[0]", `["a"], "max_tokens_per_doc": 5`: "max_tokens_per_doc",
	} {
		r.refused(r.post(rerankPath, `{"query": "Where?", "documents": %s}`, fields), http.StatusBadRequest, words)
	}
}
