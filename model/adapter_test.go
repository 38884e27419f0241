package model_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// The adapters come from scripts/fixtures/adapters.py.

func adapterPath(name string) string { return filepath.Join("testdata", "adapters", name) }

func adapterConfig(t *testing.T, dir string) (config map[string]any) {
	data, err := os.ReadFile(filepath.Join(dir, "adapter_config.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &config))
	return config
}

func baseOf(t *testing.T, adapter string) string {
	return filepath.Join(testenv.Root(), adapterConfig(t, adapter)["base_model_name_or_path"].(string))
}

// besideItsBase returns one folder with an adapter and its base, and other values in the adapter's config.
func besideItsBase(t *testing.T, adapter string, values map[string]any) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(baseOf(t, adapter))))
	config := adapterConfig(t, adapter)
	maps.Copy(config, values)
	text, _ := json.Marshal(config)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "adapter_config.json"), text, 0o600))
	weights, _ := filepath.Glob(filepath.Join(adapter, "adapter_model.*"))
	data, err := os.ReadFile(weights[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(weights[0])), data, 0o600))
	return dir
}

func TestAdaptersMatchPEFT(t *testing.T) {
	adapters, _ := filepath.Glob(adapterPath("*"))
	require.NotEmpty(t, adapters)
	for _, adapter := range adapters {
		t.Run(filepath.Base(adapter), func(t *testing.T) {
			matchTransformers(t, open(t, baseOf(t, adapter), model.WithAdapter(adapter)), adapter)
			matchTransformers(t, open(t, besideItsBase(t, adapter, nil), model.WithoutOptimization()), adapter)
		})
	}
}

func TestAnAdaptersTaskSaysWhichHeadItBrings(t *testing.T) {
	adapter := adapterPath("new_head")
	matchTransformers(t, open(t, besideItsBase(t, adapter, map[string]any{"modules_to_save": nil})), adapter)

	m := ndtest.NewManager(t)
	tagger := open(t, besideItsBase(t, adapter, map[string]any{"task_type": "TOKEN_CLS"}))
	assert.Equal(t, []int{1, 5, 3}, predict(t, tagger, m, m.Ones(ndarray.Int64, 1, 5)).Key("logits").Array().Shape())
}

func TestAnAdapterFitsGemmaUnderItsPublishedNames(t *testing.T) {
	adapter := adapterPath("images_too")
	dir := besideItsBase(t, adapter, nil)
	renameWeights(t, filepath.Join(dir, "model.safetensors"), "vision_tower.", "vision_tower.vision_model.")
	matchTransformers(t, open(t, dir), adapter)
}

func TestAnAdapterMayChangeAPoolerThatItsBaseLacks(t *testing.T) {
	dir := besideItsBase(t, adapterPath("plain"), nil)
	renameWeights(t, filepath.Join(dir, "adapter_model.safetensors"), "model.layers.0.self_attn.q_proj", "pooler.dense")
	net, err := model.Load(dir)
	require.NoError(t, err)
	assert.NoError(t, net.Close())
}

func renameWeights(t *testing.T, path, from, to string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	header, tensors := data[8:][:binary.LittleEndian.Uint64(data)], data[8+binary.LittleEndian.Uint64(data):]
	require.Contains(t, string(header), from)
	require.NotContains(t, string(header), to)
	header = bytes.ReplaceAll(header, []byte(from), []byte(to))
	require.NoError(t, os.WriteFile(path, slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, tensors), 0o600))
}

func TestAnAdapterThatCannotApplyIsRefused(t *testing.T) {
	type set = map[string]any
	plain := adapterPath("plain")
	load := func(path string, options ...model.Option) error {
		_, err := model.Load(path, options...)
		return err
	}
	for want, err := range map[string]error{
		`load its base model, "generate/testdata/checkpoints/llama", and give this folder to WithAdapter`: load(plain),

		`sets peft_type to "IA3"`:           load(besideItsBase(t, plain, set{"peft_type": "IA3"})),
		`sets init_lora_weights to "pissa"`: load(besideItsBase(t, plain, set{"init_lora_weights": "pissa"})),
		"sets layer_replication":            load(besideItsBase(t, plain, set{"layer_replication": [][]int{{0, 2}}})),
		"sets alora_invocation_tokens":      load(besideItsBase(t, plain, set{"alora_invocation_tokens": []int{1}})),
		"sets use_something_new":            load(besideItsBase(t, plain, set{"use_something_new": true})),
		"are not those that adapter_config": load(besideItsBase(t, plain, set{"use_dora": true})),
		"has an adapter of its own":         load(besideItsBase(t, plain, nil), model.WithAdapter(plain)),
		"which this model lacks":            load(checkpointPath("bert"), model.WithAdapter(plain)),
		"the weights do not fit":            load(baseOf(t, adapterPath("tied_table")), model.WithAdapter(plain)),
		"name a folder that PEFT saved":     load(checkpointPath("bert"), model.WithAdapter(t.TempDir())),
		"an adapter needs a checkpoint":     load(checkpointPath("bert/config.json"), model.WithAdapter(plain)),
	} {
		assert.ErrorContains(t, err, want)
	}
}
