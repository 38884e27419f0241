package generate_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

const memoryLimit = 8 << 20

// leave fills the engine's memory but for some bytes, until the test ends.
func leave(t *testing.T, e *engine.Engine, bytes int64) {
	m := must(ndarray.NewManager())
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	e.Trim()
	require.NoError(t, m.Zeros(ndarray.Uint8, int(memoryLimit-e.Stats().NativeBytes-bytes)).Err())
}

func repeating(token, length, answer int) generate.Request {
	return generate.Request{Tokens: slices.Repeat([]int{token}, length), CacheKey: "key", MaxTokens: answer, IgnoreEnd: true}
}

func TestTheCacheIsCountedAndHeldToTheMemoryLimit(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	before := e.Stats()
	g := must(generate.Load(fixture("qwen3")))
	weights := e.Stats().NativeBytes
	assert.LessOrEqual(t, g.Stats().CacheLimit, (memoryLimit-weights)/2)
	together(16, func(i int) {
		_, err := g.Generate(t.Context(), repeating(i, 200, 100))
		assert.NoError(t, err)
	})
	assert.Equal(t, g.Stats().CacheLimit, g.Stats().CacheBytes)
	assert.Equal(t, weights+g.Stats().CacheBytes, e.Stats().NativeBytes)
	require.NoError(t, g.Close())
	before.PeakNativeBytes = e.Stats().PeakNativeBytes
	assert.Equal(t, before, e.Stats())
}

func TestIdlePagesYieldToAnyCall(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	const free = 2 << 20
	g, other := open(t, fixture("qwen3"), generate.WithCacheSize(memoryLimit)), open(t, fixture("qwen3"))
	net := must(model.Load(fixture("qwen3")))
	defer net.Close()
	leave(t, e, free)
	for name, call := range map[string]func(m *ndarray.NDManager) error{
		"an array": func(m *ndarray.NDManager) error { return m.Zeros(ndarray.Uint8, free-1000).Err() },
		"a prediction": func(m *ndarray.NDManager) error {
			_, err := net.Predict(t.Context(), m, m.Zeros(ndarray.Int64, 4, 50))
			return err
		},
		"loads": func(*ndarray.NDManager) error {
			for range 5 {
				loaded, err := model.Load(fixture("qwen3"))
				if err != nil {
					return err
				}
				defer loaded.Close() //nolint:gocritic // They add up.
			}
			return nil
		},
		"another generator": func(*ndarray.NDManager) error {
			_, err := other.Generate(t.Context(), repeating(1, 390, 2))
			return err
		},
		"Trim": func(*ndarray.NDManager) error {
			e.Trim()
			assert.Zero(t, g.Stats().CacheBytes)
			return nil
		},
	} {
		e.Trim()
		for token := range 20 {
			_, err := g.Generate(t.Context(), repeating(token, 70, 2))
			require.NoError(t, err, name)
		}
		full := g.Stats().CacheBytes
		require.Greater(t, full, int64(free*2/3), name)
		m := must(ndarray.NewManager())
		require.ErrorIs(t, m.Zeros(ndarray.Uint8, memoryLimit).Err(), engine.ErrOutOfMemory)
		require.Equal(t, 69, must(g.Generate(t.Context(), repeating(19, 70, 1))).CachedTokens, "a call that cannot fit frees nothing")
		assert.NoError(t, call(m), name)
		assert.Less(t, g.Stats().CacheBytes, full, name)
		require.NoError(t, m.Close())
	}
}

func TestRequestsThatFitOnlyOneAtATimeAllEndWell(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	generators := []*generate.Generator{open(t, fixture("qwen3")), open(t, fixture("qwen3"))}
	must(generators[0].Generate(t.Context(), repeating(0, 1, 1)))
	page := generators[0].Stats().CacheBytes
	var want [][]int
	for i := range 8 {
		want = append(want, must(generators[0].Generate(t.Context(), repeating(i, 150, 100))).Tokens)
	}
	leave(t, e, 4*page+page/2)
	together(8, func(i int) {
		result, err := generators[i%2].Generate(t.Context(), repeating(i, 150, 100))
		assert.NoError(t, err)
		assert.Equal(t, want[i], result.Tokens)
	})
	_, err := generators[0].Generate(t.Context(), repeating(1, 300, 1))
	assert.ErrorIs(t, err, engine.ErrOutOfMemory)
	assert.Equal(t, want[0], must(generators[1].Generate(t.Context(), repeating(0, 150, 100))).Tokens)
}
