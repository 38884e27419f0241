package generate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
)

func TestEachFamilyMatchesTransformers(t *testing.T) {
	for _, name := range families {
		for i, r := range records(t, fixture(name)) {
			t.Run(fmt.Sprint(name, i), func(t *testing.T) {
				matchPython(t, changed(t, fixture(name), "config.json", r.Config), r.Answers, 2e-4)
			})
		}
	}
}

func precisions() []model.Precision {
	must(engine.Get())
	list := []model.Precision{model.AsExported, model.Int8, model.Int4}
	if native.HasKernels(tensor.InBFloat16) {
		list = append(list, model.BFloat16)
	}
	return list
}

// The callers need four times the small cache, so they keep pushing each other out of it.
func TestNeighboursAndASmallCacheChangeNoBitOfAResult(t *testing.T) {
	for _, name := range []string{"gemma3_text", "mistral", "qwen3", "qwen3_5"} {
		text := records(t, fixture(name))[0].Answers[2].whole()
		request := func(i int) generate.Request {
			return generate.Request{Tokens: append(slices.Clone(text[:40*i]), i), CacheKey: []string{"", "a", "b"}[i%3], MaxTokens: 90, IgnoreEnd: true, Temperature: 1, Seed: 7}
		}
		for _, precision := range precisions() {
			alone := open(t, fixture(name), generate.WithPrecision(precision))
			var want []generate.Result
			for i := range 8 {
				want = append(want, must(alone.Generate(t.Context(), request(i))))
			}
			scores := must(alone.LogProbs(t.Context(), text))

			size := alone.Stats().CacheLimit / 256 * 8
			crowded := open(t, fixture(name), generate.WithPrecision(precision), generate.WithCacheSize(size))
			together(8, func(i int) {
				assert.Equal(t, want[i].Tokens, must(crowded.Generate(t.Context(), request(i))).Tokens)
				assert.Equal(t, scores[:40*i], must(crowded.LogProbs(t.Context(), text[:40*i+1])))
			})
			assert.LessOrEqual(t, crowded.Stats().CacheBytes, size)
			assert.Zero(t, crowded.Stats().CacheBytesInUse)
		}
	}
}

func TestEveryInstructionSetGenerates(t *testing.T) {
	if testenv.ChildWithCapability(t, "avx2") {
		TestEachFamilyMatchesTransformers(t)
		TestEachPrecisionRoundsAsMuchAsItSaysAndNoMore(t)
		TestNeighboursAndASmallCacheChangeNoBitOfAResult(t)
	}
}

func TestLoadSaysWhatItCannotDo(t *testing.T) {
	with := func(name string, values set) string { return changed(t, fixture(name), "config.json", values) }
	for want, dir := range map[string]string{
		"hub.Fetch":                  "owner/name",
		"this is a file":             filepath.Join(fixture("llama"), "config.json"),
		"no config.json":             t.TempDir(),
		"generates text with bart, ": with("llama", set{"model_type": "bert"}),
		"partial_rotary_factor":      with("llama", set{"partial_rotary_factor": 0.5}),
		"rope's factor":              with("llama", set{"rope_scaling": set{"type": "linear"}}),
		"sees those after it":        with("qwen2", set{"is_causal": false}),
		"quantization_config":        with("qwen2", set{"quantization_config": set{"bits": 4}}),
		"sliding_window to 0":        with("mistral", set{"sliding_window": 0}),
		"layer_types":                with("mistral", set{"layer_types": []string{"linear_attention"}}),
		"add_cross_attention":        with("gpt2", set{"add_cross_attention": true}),
		"do not make 3 heads":        with("gpt2", set{"n_head": 3}),
		"too few layers":             with("gpt2", set{"n_layer": 0}),
		`k_proj.weight" has`:         with("qwen2", set{"num_key_value_heads": 4}),
		"do not make 4 heads":        with("qwen2", set{"head_dim": 1 << 40}),
		`"lm_head.weight" is`:        with("llama", set{"tie_word_embeddings": false}),
	} {
		_, err := generate.Load(dir)
		assert.ErrorContains(t, err, want)
	}
	_, err := generate.Load(fixture("llama"), generate.WithCacheSize(100))
	assert.ErrorContains(t, err, "holds no page")
	_, err = generate.Load(fixture("llama"), generate.WithPrecision("int3"))
	assert.ErrorContains(t, err, "unknown precision")
}

func TestAnExportedProgramInTheFolderIsPassedOver(t *testing.T) {
	dir := changed(t, fixture("gpt2"), "config.json", nil)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "model.pt2"), nil, 0o600))
	a := records(t, dir)[0].Answers[0]
	assert.Equal(t, a.Tokens, must(open(t, dir).Generate(t.Context(), a.greedy())).Tokens)
}
