package hub

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

const modules = `[{"path": "", "type": "sentence_transformers.models.Transformer"},
	{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
	{"path": "2_Dense", "type": "sentence_transformers.models.Dense"},
	{"path": "3_Normalize", "type": "sentence_transformers.models.Normalize"}]`

var (
	sharded = fakehub.Files{
		configFile: "{}", "a.safetensors": "first", "b #?%.safetensors": "second",
		"model.safetensors.index.json": `{"weight_map": {"x": "a.safetensors", "y": "b #?%.safetensors", "z": "a.safetensors"}}`,
	}
	embedder = with(small, fakehub.Files{
		modulesFile: modules, "1_Pooling/config.json": "{}", "2_Dense/config.json": "{}", "2_Dense/model.safetensors": "dense",
	})
)

func TestTakesOnlyTheFilesThatAreRead(t *testing.T) {
	for name, c := range map[string]struct{ want, others fakehub.Files }{
		"safetensors first": {small, fakehub.Files{
			"pytorch_model.bin": "old", "model.safetensors.index.json": "{}", "README.md": "hi", "modeling.py": "code", "onnx/config.json": "{}",
		}},
		"every companion": {want: with(embedder, fakehub.Files{
			"generation_config.json": "1", "tokenizer.json": "2", "tokenizer_config.json": "3", "special_tokens_map.json": "4",
			"added_tokens.json": "5", "vocab.json": "6", "merges.txt": "", "chat_template.jinja": "8", "preprocessor_config.json": "9",
			"sentence_bert_config.json": "10", "config_sentence_transformers.json": "11", exportedFile: "12",
		})},
		"SentencePiece's models":                        {want: with(small, fakehub.Files{"source.spm": "1", "target.spm": "2", "vocab.json": "3", "target_vocab.json": "4"})},
		"a tokenizer.json before a SentencePiece model": {with(small, fakehub.Files{"tokenizer.json": "1"}), fakehub.Files{"spiece.model": "2"}},
		"both for a class that ignores tokenizer.json": {
			want: with(small, fakehub.Files{configFile: `{"model_type": "siglip"}`, "tokenizer.json": "1", "spiece.model": "2"}),
		},
		"shards before a pickle": {sharded, fakehub.Files{"pytorch_model.bin": "old", "c.safetensors": "unlisted"}},
		"no shard that only images need": {fakehub.Files{
			configFile: `{"model_type": "qwen3_5"}`, "1": "text",
			"model.safetensors.index.json": `{"weight_map": {"lm_head.weight": "1", "mtp.a": "1", "mtp.b": "2", "model.visual.c": "2"}}`,
		}, fakehub.Files{"2": "aside"}},
		"a pickle": {want: fakehub.Files{configFile: "{}", "pytorch_model.bin": "old"}},
		"a sharded pickle": {want: fakehub.Files{
			configFile: "{}", "pytorch_model.bin.index.json": `{"weight_map": {"x": "1.bin"}}`, "1.bin": "old",
		}},
		"only an exported program": {want: fakehub.Files{exportedFile: "graph"}},
		"modules":                  {embedder, fakehub.Files{"2_Dense/pytorch_model.bin": "old", "4_Unused/config.json": "{}"}},
		"CLIP in a module": {want: fakehub.Files{
			modulesFile:               `[{"path": "0_CLIPModel", "type": "sentence_transformers.models.CLIPModel"}]`,
			"0_CLIPModel/config.json": "{}", "0_CLIPModel/tokenizer.json": "a", "0_CLIPModel/preprocessor_config.json": "{}", "0_CLIPModel/model.safetensors": "both",
		}},
		"a sparse embedder in a module": {want: fakehub.Files{
			modulesFile: `[{"path": "0_M", "type": "sentence_transformers.sparse_encoder.models.MLMTransformer"},
				{"path": "1_S", "type": "sentence_transformers.sparse_encoder.models.SpladePooling"}]`,
			"0_M/config.json": "{}", "0_M/vocab.txt": "a", "0_M/model.safetensors": "words", "1_S/config.json": "{}",
		}},
		"a table in a module": {want: fakehub.Files{
			modulesFile:          `[{"path": "0_S", "type": "sentence_transformers.models.StaticEmbedding"}]`,
			"0_S/tokenizer.json": "{}", "0_S/model.safetensors": "table", "config_sentence_transformers.json": "{}",
		}},
		"a table with no config": {want: fakehub.Files{
			modulesFile:      `[{"path": "", "type": "sentence_transformers.models.StaticEmbedding"}, {"path": "1_D", "type": "sentence_transformers.models.Dense"}]`,
			"tokenizer.json": "{}", weightsFile: "table", "1_D/config.json": "{}", "1_D/model.safetensors": "dense",
		}},
		"model2vec": {
			fakehub.Files{configFile: `{"model_type": "model2vec"}`, "tokenizer.json": "{}", weightsFile: "table"}, fakehub.Files{"vocab.txt": "a"},
		},
		"a network in a module": {want: fakehub.Files{
			modulesFile:                 `[{"path": "0_Transformer", "type": "sentence_transformers.models.Transformer"}]`,
			"0_Transformer/config.json": "{}", "0_Transformer/vocab.txt": "a", "0_Transformer/pytorch_model.bin": "old",
		}},
	} {
		for _, mirror := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " mirror=", mirror), func(t *testing.T) {
				h, _, _ := serve(t, with(c.want, c.others))
				h.Mirror = mirror
				requireFetch(t, repo, c.want)
				t.Setenv("HF_HUB_OFFLINE", "1")
				requireFetch(t, repo, c.want)
			})
		}
	}
}

func TestAModelThatCannotBeLoadedIsRefusedBeforeItsWeightsAreDownloaded(t *testing.T) {
	for want, files := range map[string]fakehub.Files{
		"lacks weights":               {configFile: "{}", "model.onnx": "other"},
		"lacks config.json":           {weightsFile: weights},
		"lacks 1_Pooling/config.json": with(small, fakehub.Files{modulesFile: modules}),
		"lacks gone.safetensors":      with(sharded, fakehub.Files{"model.safetensors.index.json": `{"weight_map": {"x": "gone.safetensors"}}`}),
		"lacks named.safetensors":     with(small, fakehub.Files{configFile: `{"transformers_weights": "named.safetensors"}`}),
		"names no shards":             with(sharded, fakehub.Files{"model.safetensors.index.json": `{}`}),
		"read modules.json":           with(small, fakehub.Files{modulesFile: "<html>"}),
	} {
		t.Run(want, func(t *testing.T) {
			h, _, _ := serve(t, files)
			assert.ErrorContains(t, fetchError(t, repo), want)
			assert.Empty(t, ranges(h))
		})
	}
}

func TestFileNamesCannotLeaveTheFolder(t *testing.T) {
	for _, name := range []string{"../x", "a/../../x", "/x", `..\\x`, "..", `a\u0000b`} {
		for _, files := range []fakehub.Files{
			with(sharded, fakehub.Files{"model.safetensors.index.json": `{"weight_map": {"x": "` + name + `"}}`}),
			with(small, fakehub.Files{configFile: `{"transformers_weights": "` + name + `"}`}),
			with(small, fakehub.Files{modulesFile: `[{"path": "` + name + `"}]`}),
		} {
			_, store, commit := serve(t, files)
			assert.ErrorContains(t, fetchError(t, repo), "not inside the model's folder", name)
			assert.NoDirExists(t, store.snapshot(commit))
		}
	}
}

func TestAPartOfAModelIsAnErrorOfflineAndIsCompletedOnline(t *testing.T) {
	for removed, files := range map[string]fakehub.Files{
		weightsFile: small, configFile: small, "b #?%.safetensors": sharded,
		"1_Pooling/config.json": embedder, "2_Dense/model.safetensors": embedder,
	} {
		t.Run(removed, func(t *testing.T) {
			_, store, commit := serve(t, files)
			requireFetch(t, repo, files)
			require.NoError(t, os.Remove(store.file(commit, removed)))
			t.Setenv("HF_HUB_OFFLINE", "1")
			assert.ErrorContains(t, fetchError(t, repo), "only partly downloaded: it lacks")
			t.Setenv("HF_HUB_OFFLINE", "0")
			requireFetch(t, repo, files)
		})
	}
}
