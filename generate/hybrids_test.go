package generate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndtest"
)

// These checkpoints come from scripts/fixtures/hybrids.py.

// hybrids keep a state of fixed size.
var hybrids = []string{"lfm2", "qwen3_5", "qwen3_5_text"}

// sizes returns those of a family's page and snapshot, from what prompts leave in the cache: a page, and a snapshot for
// each of their last two tokens.
func sizes(t *testing.T, name string) (page, snapshot int64) {
	left := func(tokens int) int64 {
		g := open(t, fixture(name))
		must(g.Generate(t.Context(), repeating(0, tokens, 1)))
		return g.Stats().CacheBytes
	}
	snapshot = left(2) - left(1)
	return left(1) - snapshot, snapshot
}

func TestAHybridReusesAChatAndASystemPrompt(t *testing.T) {
	for _, name := range hybrids {
		g, fresh := open(t, fixture(name)), open(t, fixture(name))
		ask := func(messages ...generate.Message) generate.Result {
			r := generate.Request{Messages: messages, MaxTokens: 20, IgnoreEnd: true, LogProbs: true, LogitBias: map[int]float64{70: 100}}
			want := must(fresh.Generate(t.Context(), r))
			r.CacheKey = "key"
			got := must(g.Generate(t.Context(), r))
			assert.Equal(t, want.LogProbs, got.LogProbs, name)
			return got
		}
		system := generate.Message{Role: "system", Content: strings.Repeat("Be brief. ", 25)}
		user := func(text string) generate.Message { return generate.Message{Role: "user", Content: text} }
		first := ask(system, user("Why?"))
		assert.Zero(t, first.CachedTokens)
		second := ask(system, user("Why?"), generate.Message{Role: "assistant", Content: first.Text}, user("And?"))
		assert.Equal(t, first.PromptTokens+19, second.CachedTokens, name)
		rewritten := ask(system, user("Why?"), generate.Message{Role: "assistant", Content: "No."}, user("And?"))
		assert.Equal(t, first.PromptTokens-1, rewritten.CachedTokens, name)
		assert.GreaterOrEqual(t, ask(system, user("How so?")).CachedTokens, len(system.Content), name)
	}
}

// The least cache that holds a search is far too small for eight, so they keep pushing each other out of it.
func TestAHybridsBeamsOutlastPreemption(t *testing.T) {
	for _, name := range hybrids[:2] {
		page, snapshot := sizes(t, name)
		roomy, g := open(t, fixture(name)), open(t, fixture(name), generate.WithCacheSize(3*(3*page+2*snapshot)))
		together(8, func(i int) {
			r := repeating(i, 40+5*i, 110)
			r.Beams, r.RepetitionPenalty, r.CacheKey = 1+i%3, 1.5, []string{"", "key"}[i%2]
			assert.Equal(t, streamed(t, roomy, r), streamed(t, g, r), name)
		})
		assert.Zero(t, g.Stats().CacheBytesInUse)
		r := repeating(1, 130, 0)
		r.Beams = 4
		_, err := g.Generate(t.Context(), r)
		assert.ErrorIs(t, err, generate.ErrTooLong, name)
		_, err = generate.Load(fixture(name), generate.WithCacheSize(page+snapshot))
		assert.ErrorContains(t, err, "holds no page")
	}
}

func TestSnapshotsAreCountedAndHeldToTheMemoryLimit(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	page, snapshot := sizes(t, "qwen3_5")
	g := open(t, fixture("qwen3_5"), generate.WithDraft(fixture("lfm2")))
	e.Trim()
	weights := e.Stats().NativeBytes
	var want [][]int
	for i := range 8 {
		want = append(want, must(g.Generate(t.Context(), repeating(i, 150, 100))).Tokens)
	}
	assert.Equal(t, weights+g.Stats().CacheBytes, e.Stats().NativeBytes)

	const step = 20 << 10 // what one token's step takes besides
	leave(t, e, 4*page+2*snapshot+step)
	together(8, func(i int) {
		result, err := g.Generate(t.Context(), repeating(i, 150, 100))
		assert.NoError(t, err)
		assert.Equal(t, want[i], result.Tokens)
	})
}

// Python's own tokens are those with its cache off. Each prompt starts the next, so a cache is tempted to share them.
func TestATextThatOutgrowsLongRopesFirstLengthIsComputedAgain(t *testing.T) {
	for _, r := range records(t, filepath.Join("testdata", "longrope")) {
		dir := changed(t, fixture("phi3"), "config.json", r.Config)
		for _, g := range []*generate.Generator{open(t, dir), open(t, dir, generate.WithDraft(dir))} {
			assertAnswers(t, g, r.Answers)
			together(8, func(i int) { assertAnswers(t, g, r.Answers[i%len(r.Answers):][:1]) })
			for _, a := range slices.Backward(r.Answers) {
				assert.Equal(t, len(a.Prompt)-1, must(g.Generate(t.Context(), a.greedy())).CachedTokens)
				assert.Equal(t, a.Tokens, must(g.GenerateAt(t.Context(), a.greedy(), usual)).Tokens)
				assert.InDeltaSlice(t, a.LogProbs, must(g.LogProbs(t.Context(), a.whole())), 1e-4)
			}
			assert.Zero(t, g.Stats().CacheBytesInUse)
		}
	}
}

func TestTheShardsThatOnlyImagesNeedMayBeMissing(t *testing.T) {
	dir := changed(t, fixture("qwen3_5"), "config.json", nil)
	whole := filepath.Join(dir, "model.safetensors")
	weights, homes := must(arrayio.Load(ndtest.NewManager(t), whole)), map[string]string{"mtp.fc.weight": "images.safetensors"}
	for name := range weights {
		homes[name] = "text.safetensors"
		if strings.HasPrefix(name, "model.visual.") {
			homes[name] = "images.safetensors"
			delete(weights, name)
		}
	}
	require.NoError(t, os.Remove(whole))
	require.NoError(t, arrayio.Save(filepath.Join(dir, "text.safetensors"), weights))
	index := func() {
		require.NoError(t, os.WriteFile(whole+".index.json", must(json.Marshal(set{"weight_map": homes})), 0o600))
	}
	index()
	assertAnswers(t, open(t, dir), records(t, dir)[0].Answers)
	open(t, dir, generate.WithAdapter("../model/testdata/adapters/hybrid")) // It changes the images' layers too.

	homes["model.language_model.norm.weight"] = "images.safetensors"
	index()
	_, err := generate.Load(dir)
	assert.ErrorContains(t, err, "must be beside its index")
}

func TestQwen35StopsAtTheEndOfItsTurnThoughItsConfigDoesNotSaySo(t *testing.T) {
	const document, turn = 256, 258
	for name, want := range map[string]generate.Reason{"qwen3_5": generate.ReasonEnd, "qwen3": generate.ReasonLength} {
		g := open(t, changed(t, fixture(name), "generation_config.json", set{"eos_token_id": document}))
		r := generate.Request{Prompt: "Hi", MaxTokens: 3, LogitBias: map[int]float64{turn: 100}}
		assert.Equal(t, want, must(g.Generate(t.Context(), r)).Reason, name)
	}
}

func TestTheLaterFamiliesSayWhatTheyCannotDo(t *testing.T) {
	with := func(name string, values set) string { return changed(t, fixture(name), "config.json", values) }
	factors := func(short ...float64) set {
		return set{"rope_scaling": set{"type": "longrope", "short_factor": short, "long_factor": []int{1, 2, 3}}}
	}
	for want, dir := range map[string]string{
		`"qwen3_5_moe", a mixture of experts`: with("qwen3_5", set{"model_type": "qwen3_5_moe"}),
		`"lfm2_moe", a mixture of experts`:    with("lfm2", set{"model_type": "lfm2_moe"}),
		"short_factor to [1,2]":               with("phi3", factors(1, 2)),
		"short_factor to [1,0,2]":             with("phi3", factors(1, 0, 2)),
		"no_rope_layers to [1]":               with("smollm3", set{"no_rope_layers": []int{1}}),
		"full_attention_interval to 0":        with("qwen3_5_text", set{"layer_types": nil, "full_attention_interval": 0}),
		"cannot have 3 heads":                 with("qwen3_5_text", set{"linear_num_value_heads": 3}),
		"hidden_act":                          with("qwen3_5_text", set{"hidden_act": "gelu"}),
		"layer_types":                         with("lfm2", set{"layer_types": []string{"conv", "sliding_attention", "conv"}}),
		`conv.conv.weight" has`:               with("lfm2", set{"conv_L_cache": -1}),
		`"lm_head.weight" is`:                 with("lfm2", set{"tie_embedding": false}),
	} {
		_, err := generate.Load(dir)
		require.ErrorContains(t, err, want)
	}
}
