package generate_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// The checkpoints come from scripts/fixtures/decoders.py.

func TestMain(m *testing.M) { testenv.Main(m) }

var families = must(fs.Glob(os.DirFS(fixture("")), "*"))

func fixture(name string) string { return filepath.Join("testdata", "checkpoints", name) }

// open loads a generator that closes with the test.
func open(t testing.TB, dir string, options ...generate.Option) *generate.Generator {
	t.Helper()
	g, err := generate.Load(dir, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close()) })
	return g
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// changed copies a checkpoint, with other values in one of its JSON files.
func changed(t testing.TB, dir, file string, values map[string]any) string {
	copied, content := t.TempDir(), map[string]any{}
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, file))), &content))
	maps.Copy(content, values)
	require.NoError(t, os.WriteFile(filepath.Join(copied, file), must(json.Marshal(content)), 0o600))
	return copied
}

// record is what transformers gave for a checkpoint with some changes to its config.
type record struct {
	Config  map[string]any
	Answers []answer
}

type answer struct {
	Prompt, Tokens []int
	LogProbs       []float32
	Request        *generate.Request // nil if the prompt was not made from text
	Text           string
}

func (a answer) whole() []int { return slices.Concat(a.Prompt, a.Tokens) }

func (a answer) greedy() generate.Request {
	return generate.Request{Tokens: a.Prompt, CacheKey: "test", MaxTokens: len(a.Tokens), IgnoreEnd: true}
}

func records(t testing.TB, dir string) (list []record) {
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "want.json"))), &list))
	require.NotEmpty(t, list)
	return list
}

// together calls work(i) for each number below count, all at once.
func together(count int, work func(i int)) {
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() { work(i) })
	}
	callers.Wait()
}

// matchPython asks for each answer from eight callers on an empty cache, and then alone, with and without a prefix to reuse.
func matchPython(t *testing.T, dir string, answers []answer, tolerance float64) {
	check := func(g *generate.Generator, a answer) (cached int) {
		request := a.greedy()
		if a.Request != nil {
			request.Tokens, request.Prompt, request.Messages = nil, a.Request.Prompt, a.Request.Messages
		}
		result, err := g.Generate(t.Context(), request)
		assert.NoError(t, err)
		assert.Equal(t, a.Tokens, result.Tokens)
		assert.Equal(t, len(a.Prompt), result.PromptTokens)
		if a.Request != nil {
			assert.Equal(t, a.Text, result.Text)
		}
		scores, err := g.LogProbs(t.Context(), a.whole())
		assert.NoError(t, err)
		assert.InDeltaSlice(t, a.LogProbs, scores, tolerance)
		return result.CachedTokens
	}
	shared, alone := open(t, dir), open(t, dir)
	together(8, func(i int) { check(shared, answers[i%len(answers)]) })
	for _, a := range answers {
		assert.Less(t, check(alone, a), len(a.Prompt)-1)
		assert.Equal(t, len(a.Prompt)-1, check(alone, a))
	}
}
